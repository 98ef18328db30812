package day

import v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"

// The cluster that the stories are written for.
const (
	Nodes        = 64
	Hardware     = "a5"
	SuperPodSize = 16

	// cordonedNode is cordoned at the end of the day, with a pod still on it.
	cordonedNode = "node-50"
	// deadChip is the chip that a DeviceFault kills.
	deadChip = "5"
)

// The Deployment, which has been there all day.
const (
	servingTeam, servingName       = "serving", "chat-api"
	servingPods, servingNPUsPerPod = 4, 4
)

// The queues, besides the default one, and the priority classes.
const (
	pretrain, finetune, research = "pretrain", "finetune", "research"
	high, normal, low            = "high", "normal", "low"
)

var (
	queueCapabilities = map[string]int64{pretrain: 448, finetune: 192, research: 48}
	priorityValues    = map[string]int32{high: 1000, normal: 100, low: 10}
)

// The last words of crashed pods. They are made up.
const (
	lossIsNaN   = "ValueError: the loss is NaN; stopping so that the last checkpoint stays usable"
	outOfMemory = "RuntimeError: NPU out of memory: tried to allocate 2.50 GiB, and 1.12 GiB is free"
	badShard    = "OSError: /data/shard-00417.tar ends in the middle of a record"
	badOption   = "train.py: error: the global batch size 100 is not a multiple of the 4 x 8 micro batch"
	linkError   = "RuntimeError: HCCL all-reduce failed: the link of local device 2 is down"
)

// The simulated scheduler takes the first nodes that fit. So a change to a size or a time moves the jobs after it.
var stories = []*story{
	{team: "vision", name: "vit-huge", queue: finetune, priority: normal, pods: 6, npusPerPod: 8,
		start: hours(22.5), succeeded: hours(14)},
	{team: "speech", name: "tts-base", queue: finetune, priority: normal, pods: 4, npusPerPod: 8,
		start: hours(22), restarts: []incident{crash(19, 2, 1, badShard)}, succeeded: hours(12)},
	{team: "research", name: "scaling-laws", queue: research, priority: low, pods: 4, npusPerPod: 8,
		start: hours(21.5), restarts: []incident{crash(9, 1, 1, outOfMemory)}},
	{team: "llm", name: "pretrain-70b", queue: pretrain, priority: high, pods: 16, npusPerPod: 8,
		start: hours(21), restarts: []incident{
			crash(17, 5, 1, lossIsNaN),
			{at: hours(11), cause: v1.CauseHung, rank: 9},
			{at: hours(4), cause: v1.CauseDeviceFault, rank: 11},
		}},
	{team: "llm", name: "pretrain-moe", queue: pretrain, priority: high, pods: 12, npusPerPod: 8, superPodNPUs: 96,
		start: hours(20)},
	{team: "vision", name: "video-gen", queue: pretrain, priority: normal, pods: 8, npusPerPod: 8,
		start: hours(19.5), restarts: []incident{{at: hours(7), cause: v1.CauseNodeLost, rank: 2}}},
	{team: "research", name: "ablation-lr", queue: research, priority: low, pods: 1, npusPerPod: 4,
		start: hours(18), succeeded: hours(15)},
	{team: "research", name: "ablation-batch", queue: research, priority: low, pods: 1, npusPerPod: 4,
		start: hours(16.5), failed: new(crash(16.4, 0, 2, badOption))},
	{team: "vision", name: "detector", queue: finetune, priority: normal, pods: 4, npusPerPod: 8,
		start: hours(13), hungSince: hours(0.8)},
	{team: "llm", name: "sft-13b", queue: finetune, priority: normal, pods: 2, npusPerPod: 8,
		start: hours(12.5), succeeded: hours(8)},
	{team: "speech", name: "asr-stream", queue: finetune, priority: normal, pods: 4, npusPerPod: 8,
		start: hours(11.5), failed: new(crash(2, 3, 1, badShard)), keepsPods: true},
	{team: "llm", name: "rlhf-policy", queue: finetune, priority: high, pods: 4, npusPerPod: 8,
		start: hours(10), restarts: []incident{{at: hours(6), cause: v1.CauseRequested}}},
	{team: "research", name: "probe-attention", queue: research, priority: low, pods: 1, npusPerPod: 2,
		start: hours(6.8)},
	{team: "research", name: "tokenizer-eval", queue: research, priority: low, pods: 1, npusPerPod: 4,
		start: hours(6.3)},
	{team: "llm", name: "eval-suite", pods: 1, npusPerPod: 8, start: hours(5.5), succeeded: hours(4.5)},
	{team: "speech", name: "data-filter", pods: 1, npusPerPod: 2, start: hours(5.2), succeeded: hours(4.2)},
	{team: "vision", name: "clip-tune", queue: finetune, priority: low, pods: 1, npusPerPod: 4, start: hours(3.9)},

	// These four crash on node-57. Each crash frees that node, so the next job gets it.
	{team: "vision", name: "segmenter", queue: finetune, priority: normal, pods: 2, npusPerPod: 8,
		start: hours(3.8), failed: new(crash(3.4, 0, 1, linkError))},
	{team: "speech", name: "vocoder", queue: finetune, priority: normal, pods: 2, npusPerPod: 8,
		start: hours(3.3), restarts: []incident{crash(3, 0, 1, linkError)}, avoidsNodeAtOnce: true},
	{team: "research", name: "distill-1b", queue: research, priority: normal, pods: 1, npusPerPod: 8,
		start: hours(2.9), failed: new(crash(2.7, 0, 1, linkError))},
	{team: "llm", name: "reward-model", queue: finetune, priority: normal, pods: 4, npusPerPod: 8,
		start: hours(2.6), restarts: []incident{crash(2.4, 0, 1, linkError), crash(2.1, 0, 1, linkError)}},

	// Two nodes are free for these nine. asr-large also needs the three that asr-stream still holds.
	{team: "llm", name: "pretrain-long-context", queue: pretrain, priority: normal, pods: 16, npusPerPod: 8,
		start: hours(1.9), waits: true},
	{team: "research", name: "sweep-a", queue: research, priority: low, pods: 2, npusPerPod: 8,
		start: hours(1.7), waits: true},
	{team: "vision", name: "depth-large", queue: finetune, priority: low, pods: 8, npusPerPod: 8,
		start: hours(1.6), waits: true},
	{team: "research", name: "sweep-b", queue: research, priority: low, pods: 2, npusPerPod: 8,
		start: hours(1.4), waits: true},
	{team: "speech", name: "asr-large", queue: finetune, priority: high, pods: 4, npusPerPod: 8,
		start: hours(1.2), waits: true},
	{team: "vision", name: "video-gen-hd", queue: pretrain, priority: normal, pods: 12, npusPerPod: 8,
		start: hours(1), waits: true},
	{team: "speech", name: "edge-export", pods: 1, npusPerPod: 1, needs310P: true, start: hours(0.7), waits: true},
	{team: "llm", name: "sft-70b", queue: finetune, priority: normal, pods: 8, npusPerPod: 8,
		start: hours(0.5), waits: true},
	{team: "llm", name: "pretrain-code", queue: pretrain, priority: high, pods: 8, npusPerPod: 8,
		start: hours(0.2), waits: true},
}

func crash(hoursAgo float64, rank int64, exitCode int, lastWords string) incident {
	return incident{at: hours(hoursAgo), cause: v1.CausePodFailed, rank: rank, exitCode: exitCode, lastWords: lastWords}
}
