// Package equipment holds only tests: they run the ops against a board and a plant, through an MCP
// client, and judge them by what the application itself saw.
package equipment
