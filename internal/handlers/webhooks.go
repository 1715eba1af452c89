package handlers

// Webhooks serves the routes of its feature.
type Webhooks struct{ core *Core }
