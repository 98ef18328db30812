//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"net"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
	"github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

const (
	chips = 64
	// annotationUnreported on a pod tells the plugin not to annotate it.
	annotationUnreported = "example.com/unreported"
)

// fakePlugin offers chips that do not exist, on the kubelet's real API. Like Ascend's, it learns
// from the kubelet which pod got which, and annotates the pod.
type fakePlugin struct {
	deviceplugin.UnimplementedDevicePluginServer
	cluster *harness.Cluster
}

func startDevicePlugin(t *testing.T, cluster *harness.Cluster) {
	dial := func(socket string) *grpc.ClientConn {
		harness.Eventually(t, func(t *assert.CollectT) { assert.FileExists(t, socket) })
		connection, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, connection.Close()) })
		return connection
	}
	// The plugin listens only after the kubelet has started, because the kubelet then empties the socket directory.
	kubelet := deviceplugin.NewRegistrationClient(dial(deviceplugin.KubeletSocket))
	listener, err := net.Listen("unix", deviceplugin.DevicePluginPath+"ascend.sock")
	require.NoError(t, err)
	plugin := &fakePlugin{cluster: cluster}
	server := grpc.NewServer()
	deviceplugin.RegisterDevicePluginServer(server, plugin)
	go func() { _ = server.Serve(listener) }() // It returns when stopped.
	t.Cleanup(server.Stop)
	_, err = kubelet.Register(t.Context(), &deviceplugin.RegisterRequest{
		Version: deviceplugin.Version, Endpoint: "ascend.sock", ResourceName: string(ascend.Resource910),
	}, grpc.WaitForReady(true))
	require.NoError(t, err)

	assignments := podresources.NewPodResourcesListerClient(dial("/var/lib/kubelet/pod-resources/kubelet.sock"))
	go wait.UntilWithContext(t.Context(), func(ctx context.Context) {
		// Whatever fails is tried again in the next round.
		list, _ := assignments.List(ctx, &podresources.ListPodResourcesRequest{})
		for _, pod := range list.GetPodResources() {
			_ = plugin.annotate(ctx, pod)
		}
	}, 250*time.Millisecond)
}

func (*fakePlugin) GetDevicePluginOptions(
	context.Context, *deviceplugin.Empty,
) (*deviceplugin.DevicePluginOptions, error) {
	return &deviceplugin.DevicePluginOptions{}, nil
}

func (*fakePlugin) ListAndWatch(_ *deviceplugin.Empty, stream deviceplugin.DevicePlugin_ListAndWatchServer) error {
	var devices []*deviceplugin.Device
	for chip := range chips {
		devices = append(devices, &deviceplugin.Device{ID: strconv.Itoa(chip), Health: deviceplugin.Healthy})
	}
	if err := stream.Send(&deviceplugin.ListAndWatchResponse{Devices: devices}); err != nil {
		return err
	}
	<-stream.Context().Done()
	return nil
}

func (*fakePlugin) Allocate(
	_ context.Context, request *deviceplugin.AllocateRequest,
) (*deviceplugin.AllocateResponse, error) {
	responses := slices.Repeat([]*deviceplugin.ContainerAllocateResponse{{}}, len(request.ContainerRequests))
	return &deviceplugin.AllocateResponse{ContainerResponses: responses}, nil
}

func (p *fakePlugin) annotate(ctx context.Context, assigned *podresources.PodResources) error {
	var ids []string
	for _, container := range assigned.Containers {
		for _, devices := range container.Devices {
			ids = append(ids, devices.DeviceIds...)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	pods := p.cluster.Kube.CoreV1().Pods(assigned.Namespace)
	pod, err := pods.Get(ctx, assigned.Name, metav1.GetOptions{})
	// If the pod has no start time, it has replaced the pod of the same name that the kubelet still lists.
	if err != nil || pod.Status.StartTime == nil {
		return err
	}
	if pod.Annotations[ascend.AnnotationDevices910] != "" || pod.Annotations[annotationUnreported] != "" {
		return nil
	}

	report := fixture.Chips(0, chips)
	report.ServerID = string(pod.UID)
	report.HostIP = nodeIP
	report.Devices = slices.DeleteFunc(report.Devices, func(device ascend.Device) bool {
		return !slices.Contains(ids, device.ID)
	})
	metadata := metav1.ObjectMeta{UID: pod.UID, Annotations: fixture.Reported(report)}
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metadata})
	if err == nil {
		_, err = pods.Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}
