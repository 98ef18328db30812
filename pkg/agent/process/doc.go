// Package process finds, ends and reaps the descendants of an agent that runs a container's command. It works only on
// Linux, and is not for use outside this module.
package process
