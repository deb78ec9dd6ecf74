#!/usr/bin/env bash
# Start a one-node Kubernetes cluster with the images in $RIG/images.tar. Only through sandbox.sh.
# They must include localhost/pause:1, any process that sleeps.
set -euo pipefail
source "$(dirname "$0")/daemon-tools.sh"

address=10.250.0.1
ip link add cni0 type bridge
ip addr add $address/24 dev cni0
ip link set cni0 up
ip route add 10.96.0.0/24 dev cni0

openssl req -x509 -newkey rsa:2048 -nodes -keyout tls.key -out tls.crt -days 2 -subj /CN=rig \
  -addext "subjectAltName=IP:$address,IP:10.96.0.1" 2>/dev/null
openssl genrsa -out accounts.key 2048 2>/dev/null
token=$(openssl rand -hex 16)
echo "$token,admin,1,system:masters" >tokens.csv
cat >kubeconfig <<EOF
apiVersion: v1
kind: Config
current-context: rig
clusters: [{name: rig, cluster: {server: "https://$address:6443", certificate-authority: $RIG/tls.crt}}]
users: [{name: admin, user: {token: "$token"}}]
contexts: [{name: rig, context: {cluster: rig, user: admin}}]
EOF

start etcd --data-dir /run/etcd # in memory, so that a busy disk can't stall it
start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=$address \
  --advertise-address=$address --tls-cert-file=tls.crt --tls-private-key-file=tls.key \
  --token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-key-file=accounts.key \
  --service-account-signing-key-file=accounts.key --service-cluster-ip-range=10.96.0.0/24 \
  --service-account-issuer=https://kubernetes.default.svc --kubelet-preferred-address-types=InternalIP
await kubectl get --raw /readyz
start kube-controller-manager --kubeconfig=kubeconfig --secure-port=0 --leader-elect=false \
  --service-account-private-key-file=accounts.key --root-ca-file=tls.crt \
  --use-service-account-credentials --controllers='*,-node-lifecycle-controller' \
  --flex-volume-plugin-dir="$RIG/flex"
start kube-scheduler --kubeconfig=kubeconfig --secure-port=0 --leader-elect=false

mkdir -p cni
cat >cni/10-rig.conflist <<EOF
{"cniVersion": "1.0.0", "name": "rig", "plugins": [{"type": "bridge", "bridge": "cni0",
 "isGateway": true, "hairpinMode": true,
 "ipam": {"type": "host-local", "subnet": "10.250.0.0/24", "routes": [{"dst": "10.96.0.0/24"}]}}]}
EOF
cat >containerd.toml <<EOF
version = 2
root = "$RIG/containerd"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:1"
  disable_cgroup = true
  disable_apparmor = true
  restrict_oom_score_adj = true
  disable_hugetlb_controller = true
  cni = {bin_dir = "$CACHE/debian/usr/lib/cni", conf_dir = "$RIG/cni"}
EOF
start containerd --config containerd.toml
await ctr version
ctr -n k8s.io images import images.tar >/dev/null
rm images.tar

# The kubelet takes anonymous requests, which is safe only because the sandbox is closed.
cat >kubelet.yaml <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates: {KubeletInUserNamespace: true}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
address: $address
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
resolvConf: ""
clusterDNS: [$address]
clusterDomain: cluster.local
volumePluginDir: $RIG/flex
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
EOF
start kubelet --config kubelet.yaml --kubeconfig kubeconfig --root-dir "$RIG/kubelet" \
  --cert-dir "$RIG/kubelet/pki" --node-ip $address
start kube-proxy --kubeconfig kubeconfig --proxy-mode iptables --cluster-cidr 10.250.0.0/24 \
  --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 \
  --conntrack-tcp-timeout-close-wait 0 --oom-score-adj 0
printf '.:53 {\n bind %s\n kubernetes cluster.local {\n  kubeconfig %s rig\n }\n}\n' \
  $address "$KUBECONFIG" >Corefile
start coredns -conf Corefile

await kubectl taint node node1 node.kubernetes.io/not-ready-
await kubectl get serviceaccount default
