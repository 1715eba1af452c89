package handlers

// Rollouts serves the routes of its feature.
type Rollouts struct{ core *Core }
