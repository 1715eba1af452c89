package app

import (
	"github.com/tenantry/tenantry/internal/customers"
	"github.com/tenantry/tenantry/internal/handlers"
)

func (s *service) wireCustomers() error {
	service := &customers.Service{Store: s.Store, Planner: s.planner}
	s.Customers = handlers.NewCustomers(s.Core, service)
	s.every(customers.LookEvery, "watching for customers", service.Watcher())
	return nil
}
