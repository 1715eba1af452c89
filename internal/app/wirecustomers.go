package app

func (s *service) wireCustomers() error { return nil }
