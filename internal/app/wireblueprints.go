package app

func (s *service) wireBlueprints() error { return nil }
