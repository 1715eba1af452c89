package app

func (s *service) wireRollouts() error { return nil }
