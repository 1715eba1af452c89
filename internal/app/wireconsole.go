package app

func (s *service) wireConsole() error { return nil }
