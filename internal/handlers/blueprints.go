package handlers

// Blueprints serves the routes of its feature.
type Blueprints struct{ core *Core }
