package app

func (s *service) wireDrift() error { return nil }
