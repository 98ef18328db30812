package ranktable

import "github.com/ascendjob/ascendjob-apiserver/pkg/ranktable/hccl"

// The reasons for which a table is not complete.
const (
	ReasonNoNPUs              = "NoNPUs"
	ReasonJobUnreadable       = "JobUnreadable"
	ReasonTooManyPods         = "TooManyPods"
	ReasonPodLabelMissing     = "PodLabelMissing"
	ReasonScaleOutInvalid     = "ScaleOutTypeInvalid"
	ReasonPodMissing          = "PodMissing"
	ReasonPodTerminating      = "PodTerminating"
	ReasonPodFailed           = "PodFailed"
	ReasonPodSurplus          = "PodSurplus"
	ReasonPodNotScheduled     = "PodNotScheduled"
	ReasonPodIPMissing        = "PodIPMissing"
	ReasonRankIndexInvalid    = "RankIndexInvalid"
	ReasonRankIndexMissing    = "RankIndexMissing"
	ReasonRankIndexDuplicate  = "RankIndexDuplicate"
	ReasonDevicesNotReported  = "DevicesNotReported"
	ReasonAnnotationInvalid   = hccl.ReasonAnnotationInvalid
	ReasonDeviceCountMismatch = "DeviceCountMismatch"
	ReasonDeviceDuplicate     = hccl.ReasonDeviceDuplicate
	ReasonDeviceIPUnreadable  = hccl.ReasonDeviceIPUnreadable
	ReasonAddressDuplicate    = hccl.ReasonAddressDuplicate
	ReasonAddressFamilyMixed  = hccl.ReasonAddressFamilyMixed
	ReasonServerIDInvalid     = hccl.ReasonServerIDInvalid
	ReasonSuperPodInvalid     = hccl.ReasonSuperPodInvalid
	ReasonNetworkInvalid      = hccl.ReasonNetworkInvalid
	ReasonInternalError       = "InternalError"
)
