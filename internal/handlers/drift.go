package handlers

// Drift serves the routes of its feature.
type Drift struct{ core *Core }
