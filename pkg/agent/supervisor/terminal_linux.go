package supervisor

import (
	"errors"
	"os"
	"strconv"
	"syscall"
	"unsafe"
)

// openTerminalLike returns both ends of a new terminal, if the model is a terminal. With a pipe in its place, programs
// would buffer their output and drop their colours.
func openTerminalLike(model *os.File) (master, slave *os.File, err error) {
	var settings syscall.Termios
	var size [4]uint16
	err = control(model, func(fd int) error {
		return errors.Join(ioctl(fd, syscall.TCGETS, &settings), ioctl(fd, syscall.TIOCGWINSZ, &size))
	})
	if err != nil {
		return nil, nil, err
	}
	if master, slave, err = openTerminal(); err != nil {
		return nil, nil, err
	}
	// The model translates line ends, and that must happen only once.
	settings.Oflag &^= syscall.OPOST
	err = control(slave, func(fd int) error {
		return errors.Join(ioctl(fd, syscall.TCSETS, &settings), ioctl(fd, syscall.TIOCSWINSZ, &size))
	})
	if err != nil {
		return nil, nil, errors.Join(err, master.Close(), slave.Close())
	}
	return master, slave, nil
}

func openTerminal() (master, slave *os.File, err error) {
	if master, err = os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0); err != nil {
		return nil, nil, err
	}
	var locked, number int32
	err = control(master, func(fd int) error {
		return errors.Join(ioctl(fd, syscall.TIOCSPTLCK, &locked), ioctl(fd, syscall.TIOCGPTN, &number))
	})
	if err == nil {
		slave, err = os.OpenFile("/dev/pts/"+strconv.Itoa(int(number)), os.O_RDWR|syscall.O_NOCTTY, 0)
	}
	if err != nil {
		return nil, nil, errors.Join(err, master.Close())
	}
	return master, slave, nil
}

func isControllingTerminal(fd int) bool {
	var group int32
	return ioctl(fd, syscall.TIOCGPGRP, &group) == nil
}

// control uses a file's descriptor. Unlike Fd, it leaves the file non-blocking.
func control(file *os.File, use func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var useErr error
	err = raw.Control(func(fd uintptr) { useErr = use(int(fd)) })
	return errors.Join(err, useErr)
}

func ioctl[T any](fd int, request uintptr, value *T) error {
	_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(value)))
	if errno != 0 {
		return errno
	}
	return nil
}
