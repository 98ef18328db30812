package neighbours

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// envMountPoint is set in the isolated copy of the test binary. It names an empty directory to mount on.
const envMountPoint = "NEIGHBOURS_MOUNT_POINT"

// isolate runs the tests again in a network namespace that has only loopback, and in a mount namespace. ClusterD
// has a fixed port, and both binaries have fixed paths. It returns nil only in the isolated process.
func isolate() error {
	if os.Getenv(envMountPoint) != "" {
		return bringUpLoopback()
	}
	for _, name := range []string{schedulerBinary, clusterDBinary} {
		if _, err := exec.LookPath(filepath.Join(binaries, name)); err != nil {
			return fmt.Errorf("NEIGHBOURS must be a directory with the binaries %s and %s: %w",
				schedulerBinary, clusterDBinary, err)
		}
	}
	mountPoint, err := os.MkdirTemp("", "neighbours")
	if err != nil {
		return err
	}
	command := exec.Command("/proc/self/exe", os.Args[1:]...)
	command.Env = append(os.Environ(), envMountPoint+"="+mountPoint)
	command.Stdout = os.Stdout
	command.Stderr = os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS,
		Pdeathsig:  syscall.SIGKILL,
	}
	if os.Getuid() != 0 {
		command.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		command.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		command.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	runtime.LockOSThread() // The kernel ends the child when the thread that started it ends.
	err = command.Run()
	if err := os.Remove(mountPoint); err != nil {
		return err
	}
	if command.ProcessState == nil {
		return fmt.Errorf("creating namespaces, which needs root or unprivileged user namespaces: %w", err)
	}
	os.Exit(command.ProcessState.ExitCode())
	return nil
}

func bringUpLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	request, err := unix.NewIfreq("lo")
	if err == nil {
		request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
		err = unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
	}
	return errors.Join(err, unix.Close(socket))
}

// makeRoot mounts a root directory for the real binaries. It is in memory, but for the binaries themselves and the
// host's libraries, which are read-only. It goes with the mount namespace, so nothing has to remove it.
func makeRoot() (string, error) {
	root := os.Getenv(envMountPoint)
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return "", fmt.Errorf("making the mounts private: %w", err)
	}
	if err := unix.Mount("tmpfs", root, "tmpfs", 0, "mode=0755"); err != nil {
		return "", fmt.Errorf("mounting a tmpfs: %w", err)
	}
	errs := []error{bindReadOnly(binaries, filepath.Join(root, binariesPath))}
	for _, libraries := range []string{"/lib", "/lib64", "/usr/lib", "/usr/lib64"} {
		if _, err := os.Stat(libraries); err == nil {
			errs = append(errs, bindReadOnly(libraries, filepath.Join(root, libraries)))
		}
	}
	return root, errors.Join(errs...)
}

func bindReadOnly(source, target string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	var stat unix.Statfs_t
	if err := unix.Statfs(source, &stat); err != nil {
		return err
	}
	if err := unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return fmt.Errorf("mounting %s: %w", source, err)
	}
	// A user namespace may not clear these flags.
	kept := uintptr(stat.Flags) & (unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC)
	return unix.Mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY|kept, "")
}

func confinedTo(root string) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Chroot: root, Pdeathsig: syscall.SIGKILL}
}
