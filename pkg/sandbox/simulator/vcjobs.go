package simulator

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	batch "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	batchlisters "volcano.sh/apis/pkg/client/listers/batch/v1alpha1"

	"github.com/ascendjob/ascendjob-apiserver/pkg/ascend"
)

// volcanoJobs simulates as much of Volcano's job controller as a table needs: it creates the pods of
// each task. It keeps no status, and has no policies, plugins or PodGroup.
type volcanoJobs struct {
	*cluster
	jobs  batchlisters.JobLister
	queue workQueue
}

func newVolcanoJobs(c *cluster) *volcanoJobs {
	jobs := c.batch.Batch().V1alpha1().Jobs()
	v := &volcanoJobs{cluster: c, jobs: jobs.Lister(), queue: newWorkQueue()}
	onAnyChange(jobs.Informer(), v.queue.Add)
	addHandler(c.core.Core().V1().Pods().Informer(), cache.ResourceEventHandlerFuncs{DeleteFunc: func(object any) {
		if pod, ok := object.(*corev1.Pod); ok && pod.Labels[ascend.LabelVolcanoJobName] != "" {
			v.queue.Add(cache.NewObjectName(pod.Namespace, pod.Labels[ascend.LabelVolcanoJobName]))
		}
	}})
	return v
}

func (v *volcanoJobs) run(ctx context.Context) { v.queue.process(ctx, 1, v.sync) }

func (v *volcanoJobs) sync(ctx context.Context, name cache.ObjectName) error {
	job, err := v.jobs.Jobs(name.Namespace).Get(name.Name)
	if err != nil || job.DeletionTimestamp != nil {
		return nil
	}
	for _, task := range job.Spec.Tasks {
		for index := range task.Replicas {
			pod := taskPod(job, &task, index)
			if _, err := v.pods.Pods(job.Namespace).Get(pod.Name); err == nil {
				continue
			}
			_, err := v.kube.CoreV1().Pods(job.Namespace).Create(ctx, pod, metav1.CreateOptions{})
			if err != nil && !apierrors.IsAlreadyExists(err) {
				return err
			}
		}
	}
	return nil
}

func taskPod(job *batch.Job, task *batch.TaskSpec, index int32) *corev1.Pod {
	template := task.Template.DeepCopy()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:        fmt.Sprintf("%s-%s-%d", job.Name, task.Name, index),
			Labels:      template.Labels,
			Annotations: template.Annotations,
			OwnerReferences: []metav1.OwnerReference{
				*metav1.NewControllerRef(job, batch.SchemeGroupVersion.WithKind("Job")),
			},
		},
		Spec: template.Spec,
	}
	metav1.SetMetaDataLabel(&pod.ObjectMeta, ascend.LabelVolcanoJobName, job.Name)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, ascend.AnnotationTaskSpec, task.Name)
	if pod.Spec.SchedulerName == "" {
		pod.Spec.SchedulerName = ascend.VolcanoScheduler
	}
	return pod
}
