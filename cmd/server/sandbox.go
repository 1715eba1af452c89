package main

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/tenantry/tenantry/internal/azuresim"
	"github.com/tenantry/tenantry/internal/sandbox"
)

type demoCommand struct{}

func (demoCommand) Run(s *session) error {
	options := sandbox.Options{Options: s.app}
	options.NoSync = true // its database is thrown away
	box, err := sandbox.Start(s.ctx, options)
	if err != nil {
		return err
	}
	return errors.Join(box.Demo(s.ctx, s.out), box.Close())
}

type devCommand struct {
	Listen        string           `default:"127.0.0.1:8080" placeholder:"ADDR" help:"The loopback address of the API (default ${default})."`
	Workers       *int             `placeholder:"N" help:"How many requests to work on at once; 0 runs the API alone."`
	Dir           string           `placeholder:"DIR" help:"An empty folder for its state; by default a temporary one, removed at exit."`
	Catalog       string           `placeholder:"DIR" help:"A folder of Azure's built-ins, in place of the few that are compiled in."`
	Customers     int              `placeholder:"N" help:"Add N delegated tenants of one subscription each, labelled fleet."`
	Subscriptions int              `placeholder:"N" help:"Give tailspin N subscriptions in place of two."`
	Latency       azuresim.Latency `enum:"none,fixed,azure" default:"none" help:"How long Azure takes to answer: none, fixed or azure."`
}

const welcome = `The sandbox is ready. Its Azure is simulated. Ctrl-C stops it.

  API reference  %[1]s/docs
  Console        %[1]s/console/
  Other tokens   %[2]s

In another terminal, sign in as admin and grant a role:

export TENANTRY_URL=%[1]s
export TENANTRY_TOKEN=%[3]s
curl $TENANTRY_URL/v1/requests -H "Authorization: Bearer $TENANTRY_TOKEN" \
  -H 'Content-Type: application/json' -H 'Prefer: wait=10' -d '{
  "tenantId": "dddddddd-0000-4000-8000-000000000000",
  "roleAssignment": {
    "scope": "/subscriptions/dddddddd-1111-4000-8000-000000000001/resourceGroups/rg-app",
    "principalId": "dddddddd-3333-4000-8000-000000000001",
    "principalType": "User",
    "roleName": "Reader"}}'

`

func (c *devCommand) Run(s *session) error {
	box, err := sandbox.Start(s.ctx, sandbox.Options{
		Options: s.app, Dir: c.Dir, Listen: c.Listen, Workers: c.Workers,
		Catalog: c.Catalog, Customers: c.Customers, Subscriptions: c.Subscriptions, Latency: c.Latency,
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(s.out, welcome, box.Info.API, filepath.Join(box.Dir, sandbox.InfoFile), box.Info.Tokens["admin"])
	return errors.Join(box.Wait(s.ctx), box.Close())
}
