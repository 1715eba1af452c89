package app

func (s *service) wireWebhooks() error { return nil }
