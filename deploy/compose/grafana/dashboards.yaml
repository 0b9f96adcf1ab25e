apiVersion: 1
providers:
- name: ration
  options: {path: /etc/dashboards}
