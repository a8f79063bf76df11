# ECK names a stack image <registry>/<fixed path>:<the resource's spec.version>.
# Source: elastic/cloud-on-k8s, pkg/controller/common/container/container.go. The flag came with 1.1.0.
- versions: ">=1.1.0"
  args:
  - --container-registry=${prefix docker.elastic.co}
  images:
  - docker.elastic.co/elasticsearch/elasticsearch:${sample Elasticsearch spec.version}
  - docker.elastic.co/kibana/kibana:${sample Kibana spec.version}
  - docker.elastic.co/apm/apm-server:${sample ApmServer spec.version}
  - docker.elastic.co/enterprise-search/enterprise-search:${sample EnterpriseSearch spec.version}
  - docker.elastic.co/logstash/logstash:${sample Logstash spec.version}
  - docker.elastic.co/beats/${sample Beat spec.type}:${sample Beat spec.version}
  # Stack monitoring runs these two as sidecars.
  - docker.elastic.co/beats/filebeat:${sample Beat spec.version}
  - docker.elastic.co/beats/metricbeat:${sample Beat spec.version}

# The agent's path changed with stack 9, which came with ECK 3.
- versions: ">=1.1.0 <3.0.0"
  images:
  - docker.elastic.co/beats/elastic-agent:${sample Agent spec.version}
- versions: ">=3.0.0"
  images:
  - docker.elastic.co/elastic-agent/elastic-agent:${sample Agent spec.version}

- versions: ">=3.3.0"
  images:
  - docker.elastic.co/package-registry/distribution:lite-${sample PackageRegistry spec.version}
  - docker.elastic.co/elastic-agent/elastic-otel-collector-wolfi:${sample AutoOpsAgentPolicy spec.version}

# The maps server had a suffix until stack 8.16: -ubi8, and -ubi from 8.12.
- versions: ">=1.1.0 <2.15.0"
  images:
  - docker.elastic.co/elastic-maps-service/elastic-maps-server-ubi8:${sample ElasticMapsServer spec.version}
  - docker.elastic.co/elastic-maps-service/elastic-maps-server-ubi:${sample ElasticMapsServer spec.version}
- versions: ">=2.15.0"
  images:
  - docker.elastic.co/elastic-maps-service/elastic-maps-server:${sample ElasticMapsServer spec.version}
