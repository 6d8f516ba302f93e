package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"checkrein.dev/checkrein/controllers/leader"
	"checkrein.dev/checkrein/controllers/replicas"
	"checkrein.dev/checkrein/webhook/access/kube"
)

// silence is how long a replica may go unheard before that is a finding.
const silence = 3 * replicas.Heartbeat

func (c Cluster) logsOf(pod string) string {
	return fmt.Sprintf("kubectl logs -n %s %s", c.Namespace, pod)
}

func (c Cluster) pods(ctx context.Context, found *findings) error {
	var pods corev1.PodList
	err := c.Client.List(ctx, &pods, client.InNamespace(c.Namespace), client.MatchingLabels{"app.kubernetes.io/name": "checkrein"})
	if err != nil {
		return err
	}
	ready := 0
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
			continue
		}
		if why := whyUnready(pod); why != "" {
			found.add(Failed, fmt.Sprintf("See: kubectl describe pod -n %s %s, and %s", c.Namespace, pod.Name, c.logsOf(pod.Name)),
				"%s is not ready: %s", pod.Name, why)
			continue
		}
		ready++
		for _, container := range pod.Status.ContainerStatuses {
			if last := container.LastTerminationState.Terminated; last != nil && last.Reason == "OOMKilled" {
				found.add(Warning, "Raise resources.limits.memory in the chart.", "%s was last restarted for want of memory", pod.Name)
			}
		}
	}
	if ready == 0 && len(*found) == 0 {
		found.add(Failed, "Install the chart or scale the Deployment up. If Checkrein is elsewhere, pass --system-namespace.",
			"there is no Pod of Checkrein in %s", c.Namespace)
	}
	found.orOK("%d ready", ready)
	return nil
}

func whyUnready(pod corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			return ""
		}
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return condition.Message
		}
	}
	for _, container := range pod.Status.ContainerStatuses {
		if last := container.LastTerminationState.Terminated; last != nil && container.State.Running == nil {
			lines := strings.Split(strings.TrimSpace(last.Message), "\n")
			return fmt.Sprintf("it exited (%s): %s", last.Reason, lines[len(lines)-1])
		}
		if waiting := container.State.Waiting; waiting != nil {
			return strings.TrimSpace(waiting.Reason + " " + waiting.Message)
		}
	}
	return "it has yet to pass its readiness probe"
}

func (c Cluster) replicas(ctx context.Context, found *findings) error {
	live, err := replicas.List(ctx, c.Client, c.Namespace)
	if err != nil {
		return err
	}
	if len(live) == 0 {
		found.add(Failed, "Get a Pod of Checkrein running.", "no replica has loaded policy, so no call is decided and no status is current")
		return nil
	}
	for _, replica := range live {
		if unheard := time.Since(replica.Renewed); unheard > silence {
			found.add(Failed, "It cannot reach the API server, or is dead. See: "+c.logsOf(replica.Name),
				"%s has been silent for %s, and may be deciding by old policy", replica.Name, unheard.Round(time.Second))
		}
		if replica.Version != live[0].Version {
			found.add(Warning, "Let the upgrade finish: kubectl rollout status -n "+c.Namespace+" deployment/checkrein",
				"%s runs version %s, and %s runs %s", replica.Name, replica.Version, live[0].Name, live[0].Version)
		}
	}
	var lease coordinationv1.Lease
	if err := c.Client.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: leader.LeaseName}, &lease); client.IgnoreNotFound(err) != nil {
		return err
	}
	if spec := lease.Spec; spec.HolderIdentity == nil || *spec.HolderIdentity == "" || spec.RenewTime == nil || time.Since(spec.RenewTime.Time) > silence {
		found.add(Warning, "If this lasts, see: "+c.logsOf(live[0].Name), "no replica leads, so status and rollouts stand still")
		return nil
	}
	found.orOK("%d live, of version %s, led by %s", len(live), live[0].Version, *lease.Spec.HolderIdentity)
	return nil
}

// agents checks the Pods that say, with CHECKREIN_URL, that they ask the guard.
func (c Cluster) agents(ctx context.Context, found *findings) error {
	for _, namespace := range c.Agents {
		var pods corev1.PodList
		if err := c.Client.List(ctx, &pods, client.InNamespace(namespace)); err != nil {
			return err
		}
		agents := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !sets(pod, "CHECKREIN_URL") })
		before := len(*found)
		for _, pod := range agents {
			if !slices.ContainsFunc(pod.Spec.Volumes, projectsToken) {
				found.add(Failed, "Add a projected volume with serviceAccountToken.audience: "+kube.Audience+", and set CHECKREIN_TOKEN_FILE.",
					"Pod %s/%s has no token for Checkrein, so its own calls get 401", namespace, pod.Name)
			}
			if !sets(pod, "CHECKREIN_CA_FILE") {
				found.add(Warning, "Mount the ConfigMap checkrein-ca, and set CHECKREIN_CA_FILE to its ca.crt.",
					"Pod %s/%s names no CA, so it may not trust the server", namespace, pod.Name)
			}
		}
		if len(agents) == 0 {
			found.add(Warning, "Set CHECKREIN_URL=https://checkrein."+c.Namespace+".svc in the agents' Pods.",
				"no Pod in %s has CHECKREIN_URL in its env", namespace)
		} else if len(*found) == before {
			found.add(OK, "", "Pods in %s that ask the guard: %d, each with a token and the CA", namespace, len(agents))
		}
	}
	return nil
}

func sets(pod corev1.Pod, variable string) bool {
	return slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(container corev1.Container) bool {
		return slices.ContainsFunc(container.Env, func(env corev1.EnvVar) bool { return env.Name == variable })
	})
}

func projectsToken(volume corev1.Volume) bool {
	return volume.Projected != nil && slices.ContainsFunc(volume.Projected.Sources, func(source corev1.VolumeProjection) bool {
		return source.ServiceAccountToken != nil && source.ServiceAccountToken.Audience == kube.Audience
	})
}
