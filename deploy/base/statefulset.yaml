apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mullion
spec:
  serviceName: mullion
  replicas: 2
  # Started in order, the first pod would restore every task before the second
  # began, only to hand half of them over.
  podManagementPolicy: Parallel
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Time for a last commit, even from a slow broker.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: mullion}
      containers:
        - name: processor
          image: mullion
          args:
            - run
            - /etc/mullion/pipeline.yaml
            - --state-dir=/var/lib/mullion/state
            - --listen=:9464
            - --log-format=json
          envFrom:
            - configMapRef: {name: mullion-environment}
          env:
            # A pod that is back within kafka.session_timeout keeps its tasks.
            - name: INSTANCE_ID
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: http, containerPort: 9464}
          # /healthz answers from the start, and all through a restore or a
          # broker outage, so no startup probe has to guess how long those take.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # /readyz waits for the restore, and so does a rollout.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          # Memory is at least the pipeline's state.memory plus 200Mi.
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: "2", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: pipeline, mountPath: /etc/mullion, readOnly: true}
            - {name: state, mountPath: /var/lib/mullion}
      volumes:
        - name: pipeline
          configMap: {name: mullion-pipeline}
  # A volume is only a copy of the changelog, so none outlives its use.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
