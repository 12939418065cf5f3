# The alerts and the dashboard expect the labels that this job gives:
# job="mullion", namespace, pipeline and instance.
rule_files: [alerts.yaml]

scrape_configs:
  - job_name: mullion
    scrape_interval: 15s
    kubernetes_sd_configs:
      - role: pod
        selectors:
          - {role: pod, label: app.kubernetes.io/name=mullion}
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_port_name]
        regex: http
        action: keep
      - source_labels: [__meta_kubernetes_namespace]
        target_label: namespace
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_instance]
        target_label: pipeline
      # A pod's name outlives its address.
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: instance
