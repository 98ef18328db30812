package v1

// Launcher is the program that starts a job's processes in each pod.
type Launcher string

// These are the launchers.
const (
	// LauncherTorchrun sets the variables from which torchrun reads the job's size and the pod's rank.
	LauncherTorchrun Launcher = "Torchrun"
	// LauncherRay joins the pods into a Ray cluster, and then runs the leader's command.
	LauncherRay Launcher = "Ray"
)

// Workdir refers to an archive of the job's code. `kubectl acjob run --workdir` stores the archive, and sets this
// field.
type Workdir struct {
	// secretNames lists the Secrets, in the job's namespace, that hold the archive. Each has one part of it under the
	// key "part". The parts, in this order, form a tar file that is compressed with gzip.
	// +required
	// +listType=atomic
	SecretNames []string `json:"secretNames"`

	// sha256 is the checksum of the whole archive, in hexadecimal. A pod fails if its archive has another checksum.
	// +required
	SHA256 string `json:"sha256"`

	// mountPath is the directory in the container "ascend" into which the archive is unpacked. The container's command
	// starts in this directory. Defaults to /workdir.
	// +optional
	MountPath string `json:"mountPath,omitempty"`
}
