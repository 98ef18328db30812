version: "2"
run:
  tests: true
  build-tags: [e2e, compat, resilience, browser, kueue]
  timeout: 20m
linters:
  default: none
  enable: [govet, staticcheck, errcheck, errorlint, ineffassign, misspell, unconvert, unused, depguard, lll]
  settings:
    lll:
      line-length: 120
      tab-width: 4
    depguard:
      rules:
        # Imports point down this list only:
        #
        #   cmd > pkg/server > pkg/cli > pkg/sandbox > registry > pkg/controller > pkg/store > pkg/ranktable >
        #   pkg/agent > pkg/kube, pkg/metrics > generated, apis > pkg/ascend, pkg/pki, pkg/version
        #
        # Each import-* rule protects one layer. Its "!" patterns name the directories that may import that layer.
        import-server:
          files:
            - &layers "${base-path}/{apis,generated,pkg,registry}/**"
            - "!$test"
            - "!${base-path}/pkg/server/**"
          deny:
            - {pkg: github.com/ascendjob/ascendjob-apiserver/pkg/server, desc: &upwards imports must point down}
        import-cli:
          files:
            - *layers
            - "!$test"
            - "!${base-path}/pkg/{server,cli}/**"
          deny:
            - {pkg: github.com/ascendjob/ascendjob-apiserver/pkg/cli, desc: *upwards}
        import-sandbox:
          files:
            - *layers
            - "!$test"
            - "!${base-path}/pkg/{server,cli,sandbox}/**"
          deny:
            - {pkg: github.com/ascendjob/ascendjob-apiserver/pkg/sandbox, desc: *upwards}
        import-registry:
          files:
            - *layers
            - "!$test"
            - "!${base-path}/registry/**"
            - "!${base-path}/pkg/{server,cli,sandbox}/**"
          deny:
            - {pkg: github.com/ascendjob/ascendjob-apiserver/registry, desc: *upwards}
        import-controller:
          files:
            - *layers
            - "!$test"
            - "!${base-path}/registry/**"
            - "!${base-path}/pkg/{server,cli,sandbox,controller}/**"
          deny:
            - {pkg: github.com/ascendjob/ascendjob-apiserver/pkg/controller, desc: *upwards}
        import-store:
          files:
            - *layers
            - "!$test"
            - "!${base-path}/registry/**"
            - "!${base-path}/pkg/{server,cli,sandbox,controller,store}/**"
          deny:
            - {pkg: github.com/ascendjob/ascendjob-apiserver/pkg/store, desc: *upwards}
        import-ranktable:
          files:
            - *layers
            - "!$test"
            - "!${base-path}/registry/**"
            - "!${base-path}/pkg/{server,cli,sandbox,controller,store,ranktable}/**"
          deny:
            - {pkg: github.com/ascendjob/ascendjob-apiserver/pkg/ranktable, desc: *upwards}
        import-agent:
          files:
            - *layers
            - "!$test"
            - "!${base-path}/registry/**"
            - "!${base-path}/pkg/{server,cli,sandbox,controller,store,ranktable,agent}/**"
          deny:
            - {pkg: github.com/ascendjob/ascendjob-apiserver/pkg/agent, desc: *upwards}
        import-kube:
          files:
            - *layers
            - "!$test"
            - "!${base-path}/registry/**"
            - "!${base-path}/pkg/{server,cli,sandbox,controller,store,ranktable,agent,kube,metrics}/**"
          deny:
            - {pkg: github.com/ascendjob/ascendjob-apiserver/pkg/kube, desc: *upwards}
            - {pkg: github.com/ascendjob/ascendjob-apiserver/pkg/metrics, desc: *upwards}
        import-apis:
          files:
            - *layers
            - "!$test"
            - "!${base-path}/registry/**"
            - "!${base-path}/generated/**"
            - "!${base-path}/apis/**"
            - "!${base-path}/pkg/{server,cli,sandbox,controller,store,ranktable,agent,kube,metrics}/**"
          deny:
            - {pkg: github.com/ascendjob/ascendjob-apiserver/generated, desc: *upwards}
            - {pkg: github.com/ascendjob/ascendjob-apiserver/apis, desc: *upwards}

        # These rules keep dependencies out of a binary or a package.
        standard-library-only:
          files: ["${base-path}/{cmd/ranktable-agent,pkg/agent,pkg/version}/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/ascendjob/ascendjob-apiserver/pkg/agent
            - github.com/ascendjob/ascendjob-apiserver/pkg/version
        pure-lifecycle:
          files: ["${base-path}/pkg/controller/lifecycle/**", "!$test"]
          deny:
            - {pkg: volcano.sh, desc: decisions see the scheduler only through the gate package}
            - {pkg: k8s.io/client-go, desc: decisions do no I/O}
        server-without-sandbox:
          files: ["${base-path}/{cmd/ascendjob-apiserver,pkg/server}/**", "!$test"]
          deny:
            - {pkg: github.com/ascendjob/ascendjob-apiserver/pkg/sandbox, desc: the server must not link the sandbox}
        plugin-without-server:
          files: ["${base-path}/{cmd/kubectl-acjob,pkg/cli}/**", "!$test"]
          deny:
            - {pkg: k8s.io/apiserver, desc: &small the plugin must not link the server}
            - {pkg: go.etcd.io, desc: *small}
            - {pkg: github.com/ascendjob/ascendjob-apiserver/pkg/server, desc: *small}
            - {pkg: github.com/ascendjob/ascendjob-apiserver/pkg/store/etcd, desc: *small}
            - {pkg: github.com/ascendjob/ascendjob-apiserver/registry, desc: *small}
  exclusions:
    generated: strict
formatters:
  enable: [gofmt]
  exclusions:
    generated: strict
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
