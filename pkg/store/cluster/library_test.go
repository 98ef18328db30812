package cluster_test

import (
	"testing"

	library "k8s.io/apiserver/pkg/storage/testing"
)

// libraryTests are the storage tests of k8s.io/apiserver that run. The others are in cannotPass.
var libraryTests = []libraryTest{
	plain(library.RunTestCreateWithKeyExist),
	plain(library.RunTestUnconditionalDelete),
	plain(library.RunTestConditionalDelete),
	plain(library.RunTestDeleteWithSuggestion),
	plain(library.RunTestDeleteWithSuggestionAndConflict),
	plain(library.RunTestDeleteWithConflict),
	plain(library.RunTestDeleteWithSuggestionOfDeletedObject),
	plain(library.RunTestValidateDeletionWithSuggestion),
	plain(library.RunTestValidateDeletionWithOnlySuggestionValid),
	plain(library.RunTestPreconditionalDeleteWithSuggestion),
	plain(library.RunTestPreconditionalDeleteWithOnlySuggestionPass),
	plain(library.RunTestGetListRecursivePrefix),
	plain(library.RunTestGuaranteedUpdateWithConflict),
	plain(library.RunTestGuaranteedUpdateWithSuggestionAndConflict),
	plain(library.RunTestListPaging),
	plain(library.RunTestNamespaceScopedList),
	plain(library.RunTestKeySchema),
	plain(library.RunTestWatch),
	plain(library.RunTestDeleteTriggerWatch),
	plain(library.RunTestWatchFromNonZero),
	plain(library.RunTestDelayedWatchDelivery),
	plain(library.RunTestWatchContextCancel),
	plain(library.RunTestWatcherTimeout),
	plain(library.RunTestWatchDeleteEventObjectHaveLatestRV),
	plain(library.RunTestWatchInitializationSignal),
	plain(library.RunTestNamespaceScopedWatch),
	plain(library.RunTestOptionalWatchBookmarksWithCorrectResourceVersion),
	plain(library.RunSendInitialEventsBackwardCompatibility),
	plain(library.RunTestGuaranteedUpdateChecksStoredData),
	{name: "RunTestDeleteWithSuggestionAndMissingExpectedTransformOrDecodeError", run: func(t *testing.T, p pods) {
		library.RunTestDeleteWithSuggestionAndMissingExpectedTransformOrDecodeError(t.Context(), t, p)
	}},
	{name: "RunTestClusterScopedWatch", clusterScoped: true, run: func(t *testing.T, p pods) {
		library.RunTestClusterScopedWatch(t.Context(), t, p)
	}},
	{name: "RunTestCreate", run: func(t *testing.T, p pods) {
		library.RunTestCreate(t.Context(), t, p, anyKey)
	}},
	{name: "RunTestGuaranteedUpdate", run: func(t *testing.T, p pods) {
		library.RunTestGuaranteedUpdate(t.Context(), t, p, anyKey)
	}},
	{name: "RunTestDeleteWithConflictAndMissingExpectedTransformOrDecodeError", run: func(t *testing.T, p pods) {
		library.RunTestDeleteWithConflictAndMissingExpectedTransformOrDecodeError(t.Context(), t, p, p.setFailing)
	}},
	{name: "RunTestDeleteExpectedTransformOrDecodeError", run: func(t *testing.T, p pods) {
		library.RunTestDeleteExpectedTransformOrDecodeError(t.Context(), t, p, p.setFailing)
	}},
	{name: "RunTestGetListNonRecursive", run: func(t *testing.T, p pods) {
		library.RunTestGetListNonRecursive(t.Context(), t, p.increaseRevision, p)
	}},
	{name: "RunTestStats", run: func(t *testing.T, p pods) {
		library.RunTestStats(t.Context(), t, p, p.codec, p.transformer, false)
	}},
	{name: "RunTestWatchFromZero", run: func(t *testing.T, p pods) {
		library.RunTestWatchFromZero(t.Context(), t, p, p.raiseEpoch)
	}},
	{name: "RunTestWatchDispatchBookmarkEvents", run: func(t *testing.T, p pods) {
		library.RunTestWatchDispatchBookmarkEvents(t.Context(), t, p, true)
	}},

	// The library does not run these on its own cacher either.
	{name: "RunTestTransformationFailure", belowCache: true, run: func(t *testing.T, p pods) {
		library.RunTestTransformationFailure(t.Context(), t, p)
	}},
	{name: "RunTestListResourceVersionMatch", belowCache: true, run: func(t *testing.T, p pods) {
		library.RunTestListResourceVersionMatch(t.Context(), t, p)
	}},
	{name: "RunTestWatchError", belowCache: true, run: func(t *testing.T, p pods) {
		library.RunTestWatchError(t.Context(), t, p)
	}},
	{name: "RunWatchErrorIsBlockingFurtherEvents", belowCache: true, run: func(t *testing.T, p pods) {
		library.RunWatchErrorIsBlockingFurtherEvents(t.Context(), t, p)
	}},
	{name: "RunOptionalTestProgressNotify", belowCache: true, run: func(t *testing.T, p pods) {
		library.RunOptionalTestProgressNotify(t.Context(), t, p, p.writeBarrier)
	}},
	{name: "RunTestListInconsistentContinuation", belowCache: true, run: func(t *testing.T, p pods) {
		library.RunTestListInconsistentContinuation(t.Context(), t, p, p.compact)
	}},
	{name: "RunTestGetListWithoutErrorAggregation", belowCache: true, withoutUnsafeDeletion: true,
		run: func(t *testing.T, p pods) {
			library.RunTestGetListWithoutErrorAggregation(t.Context(), t, p, corruptObjectError(t.Context()))
		}},

	// These have some casesThatCannotPass.
	{name: "RunTestList", run: func(t *testing.T, p pods) {
		// The recorder is not connected, because there is no client of etcd whose requests could be checked.
		library.RunTestList(t.Context(), t, p, noCompaction, true, library.NewKubernetesRecorder(nil))
	}},
	{name: "RunWatchSemantics", run: func(t *testing.T, p pods) {
		library.RunWatchSemantics(t.Context(), t, awaitingCache{p})
	}},

	// These cannot pass as they are. Each wrapper says why, and removes only that obstacle.
	{name: "RunTestGet", run: func(t *testing.T, p pods) {
		library.RunTestGet(t.Context(), t, withoutTTL{p})
	}},
	{name: "RunTestListContinuation", run: func(t *testing.T, p pods) {
		library.RunTestListContinuation(t.Context(), t, newAtLastCreate(p), nil)
	}},
	{name: "RunTestListContinuationWithFilter", run: func(t *testing.T, p pods) {
		library.RunTestListContinuationWithFilter(t.Context(), t, newAtLastCreate(p), nil)
	}},
	{name: "RunWatchSemanticInitialEventsExtended", run: func(t *testing.T, p pods) {
		library.RunWatchSemanticInitialEventsExtended(t.Context(), t, newAtLastCreate(p))
	}},
	{name: "RunWatchListMatchSingle", run: func(t *testing.T, p pods) {
		library.RunWatchListMatchSingle(t.Context(), t, newAtLastCreate(p))
	}},
	// This one is last, so that its 1,000 pods need not be deleted.
	{name: "RunTestListPaginationRareObject", run: func(t *testing.T, p pods) {
		library.RunTestListPaginationRareObject(t.Context(), t, newAtLastCreate(p), nil)
	}},
}

const (
	noTTL = "It needs objects that expire. That takes a lease of etcd, which kube-apiserver does not offer " +
		"for a custom resource. No job has a time to live in its storage."
	exactRevision = "It predicts the exact revision of a list. A consistent list writes the barrier, " +
		"which takes a revision, and so does every other write in the cluster."
	noCompactRevision = "The cache would have to learn of a compaction, which kube-apiserver does not report. " +
		"The cache gives a correct list for as long as it has that revision, where the test expects 410."
	noCorruptObjects = "It expects the errors of the library's unsafe deletion of corrupt objects. " +
		"This storage does not have that layer, because a damaged job is served as a placeholder."
	newEtcd = "It watches from revision 1, so it needs a new etcd. The cluster's etcd is past that revision " +
		"before the CRD exists, and the answer is 410."
)

// cannotPass has the reason for each test that does not run.
var cannotPass = map[string]string{
	"RunTestCreateWithTTL":               noTTL,
	"RunTestGuaranteedUpdateWithTTL":     noTTL,
	"RunTestConsistentList":              exactRevision,
	"RunTestCompactRevision":             noCompactRevision,
	"RunTestGetListWithErrorAggregation": noCorruptObjects,
	"RunTestWatchWithUnsafeDelete":       noCorruptObjects,
}

// casesThatCannotPass has the skipped cases of tests that run, by their reason.
var casesThatCannotPass = map[string][]string{
	exactRevision: {
		"RunTestList/test_consistent_List",
		"RunTestList/test_List_with_limit",
		"RunTestList/test_List_with_future_resource_version,_match=Exact",
		"RunTestList/test_List_with_continue_from_second_pod,_negative_resource_version_gives_consistent_read",
		"RunTestList/test_List_with_continue_from_second_pod_and_limit," +
			"_negative_resource_version_gives_consistent_read",
		"RunTestList/test_List_with_continue_from_third_pod,_negative_resource_version_gives_consistent_read",
	},
	noCompactRevision: {
		"RunTestList/test_List_with_continue,_resource_version_before_first_write",
		"RunTestList/test_List_with_resource_version_set_before_first_write,_match=Exact",
		"RunTestList/test_List_on_existing_key_with_resource_version_set_before_first_write,_match=Exact",
	},
	newEtcd: {
		"RunWatchSemantics/allowWatchBookmarks=false,_sendInitialEvents=false,_RV=1",
		"RunWatchSemantics/allowWatchBookmarks=true,_sendInitialEvents=false,_RV=1",
	},
}
