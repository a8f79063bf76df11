package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// resolver knows a hosts file and the cluster's Services, and nothing else.
// It asks the API server for each query, so that no answer is ever stale.
type resolver struct {
	hosts  map[string]string
	api    *http.Client
	server string
}

func serveDNS(ctx context.Context, address, hostsFile string) error {
	r, err := newResolver(hostsFile)
	if err != nil {
		return err
	}
	conn, err := new(net.ListenConfig).ListenPacket(ctx, "udp", address)
	if err != nil {
		return err
	}
	for {
		packet := make([]byte, 1500)
		n, client, err := conn.ReadFrom(packet)
		if err != nil {
			return err
		}
		go func() {
			reply, err := r.answer(ctx, packet[:n])
			if err == nil {
				_, err = conn.WriteTo(reply, client)
			}
			if err != nil {
				log.Print(err) // The client will ask again.
			}
		}()
	}
}

func newResolver(hostsFile string) (*resolver, error) {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return nil, err
	}
	api, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	content, err := os.ReadFile(hostsFile)
	if err != nil {
		return nil, err
	}
	hosts := map[string]string{}
	for line := range strings.Lines(string(content)) {
		address, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		hosts[name+"."] = address
	}
	return &resolver{hosts: hosts, api: api, server: config.Host}, nil
}

func (r *resolver) answer(ctx context.Context, packet []byte) ([]byte, error) {
	var query dnsmessage.Message
	if err := query.Unpack(packet); err != nil {
		return nil, err
	}
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true, RCode: dnsmessage.RCodeNameError},
		Questions: query.Questions,
	}
	for _, question := range query.Questions {
		addresses, err := r.lookup(ctx, strings.ToLower(question.Name.String()))
		if err != nil {
			return nil, err
		}
		for _, address := range addresses {
			reply.RCode = dnsmessage.RCodeSuccess
			if ip, err := netip.ParseAddr(address); err == nil && ip.Is4() && question.Type == dnsmessage.TypeA {
				reply.Answers = append(reply.Answers, dnsmessage.Resource{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
					Body:   &dnsmessage.AResource{A: ip.As4()},
				})
			}
		}
	}
	return reply.Pack()
}

func (r *resolver) lookup(ctx context.Context, host string) ([]string, error) {
	if address, ok := r.hosts[host]; ok {
		return []string{address}, nil
	}
	short, ok := strings.CutSuffix(host, ".svc.cluster.local.")
	name, namespace, _ := strings.Cut(short, ".")
	if !ok || namespace == "" || strings.Contains(namespace, ".") {
		return nil, nil
	}
	services, err := list[corev1.Service](ctx, r, "/api/v1/namespaces/"+namespace+"/services?fieldSelector=metadata.name="+name)
	if err != nil || len(services) == 0 {
		return nil, err
	}
	if spec := services[0].Spec; spec.Type == corev1.ServiceTypeExternalName {
		return r.lookup(ctx, spec.ExternalName+".")
	}
	if ip := services[0].Spec.ClusterIP; ip != corev1.ClusterIPNone {
		return []string{ip}, nil
	}
	return r.readyPods(ctx, namespace, name)
}

// readyPods answers for a headless Service, which OLM gives each catalog.
func (r *resolver) readyPods(ctx context.Context, namespace, service string) ([]string, error) {
	slices, err := list[discoveryv1.EndpointSlice](ctx, r,
		"/apis/discovery.k8s.io/v1/namespaces/"+namespace+"/endpointslices?labelSelector="+discoveryv1.LabelServiceName+"="+service)
	var addresses []string
	for _, slice := range slices {
		for _, endpoint := range slice.Endpoints {
			if ready := endpoint.Conditions.Ready; ready == nil || *ready {
				addresses = append(addresses, endpoint.Addresses...)
			}
		}
	}
	return addresses, err
}

func list[T corev1.Service | discoveryv1.EndpointSlice](ctx context.Context, r *resolver, path string) ([]T, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.server+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := r.api.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", path, response.Status)
	}
	var page struct {
		Items []T `json:"items"`
	}
	err = json.NewDecoder(response.Body).Decode(&page)
	return page.Items, err
}
