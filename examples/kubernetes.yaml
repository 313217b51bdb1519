# Ships the logs of every pod to S3. Build an image that has the command, and put the AWS settings in the secret.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: onceward
  namespace: logging
spec:
  selector:
    matchLabels: {app: onceward}
  template:
    metadata:
      labels: {app: onceward}
    spec:
      containers:
        - name: onceward
          image: registry.example/onceward
          command: [onceward]
          args:
            - 'sink'
            - '/var/log/pods/*/*/*.log'
            - 's3://logs/pods'
            - '--follow'
            - '--name=$(NODE)'
            - '--exclude=logging_onceward-*'
            - '--cri'
            - '--envelope'
            - '--host=$(NODE)'
            - '--path-pattern=/pods/(?<namespace>[^_/]+)_(?<pod>[^_/]+)_[^/]+/(?<container>[^/]+)/'
            - '--partition=namespace={namespace}'
            - '--partition=pod={pod}'
            - '--partition=container={container}'
            - '--max-open=1024'
            - '--suffix=.jsonl'
            - '--compress=zstd'
            - '--on-gap=continue'
            - '--retry-for=forever'
            - '--log=json'
          env:
            - name: NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - {name: ONCEWARD_METRICS, value: "0.0.0.0:9464"}
          ports:
            - {name: metrics, containerPort: 9464}
          livenessProbe:
            httpGet: {path: /alive, port: metrics}
            failureThreshold: 24
          envFrom:
            - secretRef: {name: onceward-s3}
          volumeMounts:
            - {name: pods, mountPath: /var/log/pods, readOnly: true}
      volumes:
        - name: pods
          hostPath: {path: /var/log/pods}
