// Package neighbours runs jobs beside Volcano, Ascend's Volcano plugin and ClusterD. With NEIGHBOURS set to a
// directory, those are the real binaries in it (`make neighbours`). Without, the same scenarios run beside the
// sandbox's simulated scheduler (`make test`). It is not for use outside this module.
package neighbours

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

// binaries is the directory of the real binaries. It is empty under the simulator.
var binaries = os.Getenv("NEIGHBOURS")

// superPodSize is odd, so that a job of two-node logical super pods does not fit them by chance.
const superPodSize = 3

// scenario is a test with nodes of its own.
type scenario struct {
	name string
	run  func(*testing.T, *site)
	// hardware is a value of the sandbox's --hardware, and superPods says how many of its super pods are needed.
	hardware  string
	superPods int
	// needsReal, if set, says what the simulator lacks.
	needsReal string
	// alone is true of a scenario that restarts a real binary, which would disturb the others.
	alone bool
}

const (
	needsClusterD   = "ClusterD"
	needsValidator  = "the plugin's validation"
	needsPreemption = "preemption"
	needsJobOrder   = "the plugin's rules for admission and order"
)

var scenarios = []scenario{
	{name: "A2", run: testA2, hardware: "a2", superPods: 1},
	{name: "A3", run: testA3, hardware: "a3", superPods: 2},
	{name: "A5", run: testA5, hardware: "a5", superPods: 1},
	{name: "310P", run: test310P, hardware: "310p", superPods: 1},
	{name: "Multilevel", run: testMultilevel, hardware: "a3", superPods: 3},
	{name: "StaticVNPU", run: testStaticVNPU, hardware: "static-vnpu", superPods: 1},
	{name: "StaleConditions", run: testStaleConditions, hardware: "a3", superPods: 2},

	{name: "ChipFault", run: testChipFault(""), hardware: "a2", superPods: 1},
	{name: "ChipFaultForce", run: testChipFault("force"), hardware: "a2", superPods: 1},
	{name: "ChipFaultGrace", run: testChipFault("grace"), hardware: "a2", superPods: 1},
	{name: "ChipFaultAndPeerCrash", run: testChipFaultAndPeerCrash(defaultPolicy), hardware: "a2", superPods: 1},
	{
		name: "ChipFaultAndFatalPeerCrash", run: testChipFaultAndPeerCrash(noCountedRestart),
		hardware: "a2", superPods: 1,
	},
	{name: "ChipFaultWithoutPolicy", run: testChipFaultWithoutPolicy, hardware: "a2", superPods: 1},
	{name: "ChipFaultInSuperPod", run: testChipFaultInSuperPod, hardware: "a3", superPods: 2},
	{name: "LostNode", run: testLostNode(""), hardware: "a2", superPods: 1},
	{name: "LostNodeForce", run: testLostNode("force"), hardware: "a2", superPods: 1},
	{name: "GangRestart", run: testGangRestart, hardware: "a2", superPods: 1},
	{name: "GangRestartSoftSuperPods", run: testGangRestartSoftSuperPods, hardware: "a3", superPods: 2},

	{name: "BadNode", run: testBadNode(), hardware: "a2", superPods: 1},
	{name: "BadNodeInSuperPod", run: testBadNode(twoNodeSuperPods), hardware: "a3", superPods: 1},
	{name: "BadNodeWithoutSpare", run: testBadNodeWithoutSpare, hardware: "a2", superPods: 1},

	{name: "Suspend", run: testSuspend, hardware: "a2", superPods: 1},
	{name: "Scale", run: testScale, hardware: "a2", superPods: 1},
	{name: "ScaleSuperPods", run: testScaleSuperPods, hardware: "a3", superPods: 3},
	{name: "Elastic", run: testElastic, hardware: "a2", superPods: 1},
	{name: "ElasticSuperPods", run: testElasticSuperPods, hardware: "a3", superPods: 2},

	{name: "AcceptedOnAtlas800", run: testAcceptedCounts, hardware: "atlas800", superPods: 1},
	{name: "AcceptedOnA2", run: testAcceptedCounts, hardware: "a2", superPods: 1},
	{name: "AcceptedOnA2With16", run: testAcceptedCounts, hardware: "module-910b-16", superPods: 1},
	{name: "AcceptedOnA3", run: testAcceptedCounts, hardware: "module-a3-16", superPods: 1},
	{name: "AcceptedOnA3SuperPod", run: testAcceptedCounts, hardware: "a3", superPods: 1},
	{name: "RefusedCounts", run: testRefusedCounts, hardware: "a2", superPods: 1, needsReal: needsValidator},
	{
		name: "RefusedMasterWithoutNPUs", run: testMasterWithoutNPUs,
		hardware: "module-a3-16", superPods: 1, needsReal: needsValidator,
	},

	runScenario("Unlabelled", "generic", 1, 1, 4, 16),
	runScenario("Atlas800", "atlas800", 1, 2, 8, 24),
	runScenario("A2", "a2", 1, 3, 16),
	runScenario("A2With16", "module-910b-16", 1, 7, 10, 32),
	runScenario("A3", "module-a3-16", 1, 1, 6, 32),
	runScenario("A3SuperPod", "a3", 2, 1, 6, 48, 96),
	runScenario("A5SuperPod", "a5", 2, 1, 3, 24, 48),
	{name: "RunOnA5", run: testRunOutsideSuperPods, hardware: "a5", superPods: 1, needsReal: needsValidator},
	runScenario("310P", "310p", 1, 3, 16),

	{name: "Summary", run: testSummary, hardware: "a2", superPods: 1, needsReal: needsClusterD},
	{
		name: "SummaryAfterResize", run: testSummaryAfterResize,
		hardware: "a2", superPods: 1, needsReal: needsClusterD, alone: true,
	},
	{name: "HotSwitch", run: testHotSwitch, hardware: "a2", superPods: 1, needsReal: needsClusterD},
	{
		name: "ProbeEvictsNobody", run: testProbeEvictsNobody,
		hardware: "a2", superPods: 2, needsReal: needsPreemption, alone: true,
	},
	{name: "QueueOrder", run: testQueueOrder, hardware: "a2", superPods: 1, needsReal: needsJobOrder, alone: true},
}

func TestMain(m *testing.M) {
	if binaries != "" {
		if err := isolate(); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
	}
	// The scenarios mostly wait, so all of them run at once.
	if err := flag.Set("test.parallel", strconv.Itoa(len(scenarios))); err != nil {
		panic(err)
	}
	m.Run()
}

func TestScenarios(t *testing.T) {
	// Each entry of --hardware gives one super pod.
	var hardware []string
	firstSuperPod := map[string]int{}
	for _, s := range scenarios {
		firstSuperPod[s.name] = len(hardware)
		for range s.superPods {
			hardware = append(hardware, s.hardware)
		}
	}
	size := strconv.Itoa(superPodSize)
	args := []string{"--nodes", size, "--super-pod-size", size, "--hardware", strings.Join(hardware, ",")}
	if binaries != "" {
		args = append(args, "--simulate", "nodes")
	}
	cluster := harness.Start(t, args...)
	var real *neighbours
	if binaries != "" {
		real = startNeighbours(t, cluster)
	}

	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			if s.needsReal != "" && real == nil {
				t.Skipf("The simulator lacks %s; see `make neighbours`.", s.needsReal)
			}
			if !s.alone {
				t.Parallel()
			}
			s.run(t, newSite(t, cluster, real, firstSuperPod[s.name], s.superPods))
		})
	}
}
