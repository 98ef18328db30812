// Package hccl states what HCCL requires of a rank table. It is not for use outside this module.
//
// The rules work on a neutral list of servers or ranks. Package ranktable fills that list from pods, and package check
// fills it from a file. Each then reports a Violation in its own terms: by pod and node, or by line and JSON path.
package hccl

// Format is a version of hccl.json.
type Format string

const (
	Format10 Format = "1.0"
	Format12 Format = "1.2"
	Format20 Format = "2.0"
)

// The reasons of the rules that every edition of HCCL enforces. They appear in the status of a RankTable.
const (
	ReasonAnnotationInvalid  = "DeviceAnnotationInvalid"
	ReasonDeviceDuplicate    = "DeviceDuplicate"
	ReasonDeviceIPUnreadable = "DeviceIPUnreadable"
	ReasonAddressDuplicate   = "AddressDuplicate"
	ReasonAddressFamilyMixed = "AddressFamilyMixed"
	ReasonServerIDInvalid    = "ServerIDInvalid"
	ReasonSuperPodInvalid    = "SuperPodInvalid"
	ReasonNetworkInvalid     = "NetworkLevelInvalid"
)
