apiVersion: v1
kind: Service
metadata:
  name: tenantry
spec:
  ports:
    - {name: http, port: 80, targetPort: http}
