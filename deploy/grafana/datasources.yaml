apiVersion: 1
datasources:
  - name: Prometheus
    type: prometheus
    uid: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      timeInterval: 60s # how often a host exports, by default
  - name: Tempo
    type: tempo
    uid: tempo
    access: proxy
    url: http://tempo:3200
