apiVersion: 1
providers:
  - {name: Scrimmage, type: file, options: {path: /etc/scrimmage/files}}
