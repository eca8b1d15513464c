# Every way in which Rollcall's answers differ from those of Nacos 2.5 and 3.0.
# The test fails on a difference that no rule matches, on a rule that matches
# nothing, and on a `what` that docs/compatibility.md does not have word for word.
# See Rule in known.go for the patterns.

# By design.

- what: >-
    `""` and `public` are one namespace in every call. Nacos 2.5 knows `public` in some calls only.
  rules:
    - {request: '^GET /v2/console/namespace\?namespaceId=public', field: status, nacos: '404', rollcall: '200'}

- what: >-
    Input rules are no stricter than the most lenient Nacos version's, and often looser: names in any script, longer
    metadata, descriptions and tags, omitted paging, search and namespace parameters, and a permission for a role that has no user
    yet are all accepted.
  rules:
    - {request: 'lenient|配置|订单|=a b&|a_b|v\*1100|groupName=a/b|\$id\.x', field: status, nacos: '400', rollcall: '200'}
    - {request: '^grpc .*("lenient"|t\*17)', failed: true, field: 'body\.(errorCode|message|resultCode|success|type)$'}
    - {request: '^POST /v[13]/auth/permission.*role=\$id-none', field: 'body$|type', nacos: '""|-'}
    - {request: '^GET .*(search=|/list\?)', field: status, nacos: '[45]00 .*(pageNo|dataId)', rollcall: '200'}
    - {request: '^GET .*/namespace(s\?show=all|/check)?$', field: status, nacos: '[45]00 .*namespaceId', rollcall: '200'}

- what: >-
    One answer serves all client versions. Instance lists over HTTP and UDP also have the fields that 1.x clients read (`dom`,
    `env`, `metadata`, `useSpecifiedURL`, `valid`), and the unused `allIPs` has its 2.x spelling.
  rules:
    - {request: '/ns/instance/list', field: 'body\.(data\.)?(dom|env|metadata|useSpecifiedURL|hosts\.\d+\.valid)$', nacos: absent}
    - {request: '^datagram', field: 'body\.data\.(dom|env|groupName|metadata|useSpecifiedURL|hosts\.\d+\.valid)$', nacos: absent}
    - {request: SubscribeServiceRequest, field: 'body\.serviceInfo\.allI[Pp]s$'}

- what: >-
    An operator's edit holds only the fields that were given. Nacos also resets the weight to 1.
  rules:
    - {request: '^GET .*/ns/instance\?', field: 'body\.(data\.)?weight$', nacos: '1.0', rollcall: '3.0'}

- what: >-
    An address is listed once per cluster. Nacos lists it twice when two connections register it with different values.
  rules:
    - {request: '^grpc twice ', field: 'body\.serviceInfo\.hosts\.#', nacos: 2$, rollcall: 1$}

- what: >-
    An import is all or nothing: `ABORT` writes nothing and lists every conflict, where Nacos stops at the first. Each
    ignored entry, and a refused list of configs, also has its cause in `reason`.
  rules:
    - {request: 'policy=ABORT', field: 'body\.data\.(failData|skipData|skipCount|succCount)'}
    - {request: 'import', field: 'body\.data\.(unrecognizedData\.\d+\.)?reason$'}

- what: >-
    Strangers and users learn less. Password hashes are never returned, the namespace list needs a login, and a login
    gets the same 403 for an unknown user as for a wrong password.
  rules:
    - {request: '/auth/user', field: '.*\.password$', nacos: '"<hash>"', rollcall: '""'}
    - {request: '^GET /v1/console/namespaces \|', field: status, nacos: '200', rollcall: '403'}
    - {request: '/login\?username=\$id&', field: status, nacos: '500', rollcall: '403'}
    - {request: '/v3/auth/user/login\?username=\$id&password=wrong', failed: true, field: 'body$'}

- what: >-
    Figures, settings and switches that concern Nacos's Java server, its database or its replication are left out of the
    state, the members and the metrics, and Rollcall's own are added.
  rules:
    - {request: 'onlyStatus=false', field: 'body\.(data\.)?(cpu|load|mem|responsibleInstanceCount)$'}
    - {request: '/state \|', field: 'body\.(data\.)?(default|is|max|notify|plugin_|config_retention|console_ui|datasource_|rollcall_version|standalone_mode)'}
    - {request: '/core/cluster/', field: '.*\.(abilities\.|extendInfo\.|grpcReportEnabled)'}
    - {request: '/core/loader/', field: '.*\.(cpu|load|threshold)$', rollcall: absent}
    - {request: '^GET .*/switches', field: 'body\.(data\.)?(distro|push\w+Version|\w+StatusSynchronization)', rollcall: absent}
    - {request: '^GET .*/switches', field: 'body\.(data\.)?(checksum|enableAuthentication|enableStandalone|masters|name)$', rollcall: absent}
    - request: '^GET .*/switches'
      field: 'body\.(data\.)?(adWeightMap|autoChangeHealthCheckEnabled|disableAddIP|healthCheckWhiteList|incrementalList|limitedUrlMap|overriddenServerStatus|sendBeatOnly)$'
      rollcall: absent

- what: >-
    A gRPC request of a type that Rollcall lacks gets Nacos's code, with a text that says it is not supported.
  rules:
    - {request: NoSuchRequest, field: 'body\.message$'}

# Faults of Nacos.

- what: >-
    Nacos reports some mistakes of the caller as a failure of its own (status 500, code 30000, or a malformed status
    line), or with the code of another mistake. Rollcall answers with the status and code of that mistake.
  rules:
    - {request: 'metadata=bad|=half|=heavy|beat=broken|/console/namespaces', field: status, nacos: '500', rollcall: '40[04]'}
    - {request: '/v[23]/.*ns/', failed: true, field: 'body\.code$', nacos: '30000', rollcall: '2[01]0'}
    - {request: '/v[23]/.*ns/', failed: true, field: 'body\.message$', nacos: '"server error"'}
    - {request: '^GET /v1/cs/history.*dataId=ax', field: status, nacos: malformed, rollcall: '403'}
    - {request: '^GET /v1/ns/catalog/service\?namespaceId=\$id$', field: status, nacos: '404 "service @@ ', rollcall: '400'}
    - {request: '^PUT /v3/auth/user.*-none', field: status, nacos: '403', rollcall: '400'}
    - {request: '/login\?username=nacos', field: status, nacos: '500', rollcall: '403'}
    - {request: 'zip \{\}', field: status, nacos: '500', rollcall: '200 100005'}
    - {request: '"serviceName":"",', field: status, nacos: 'ErrorResponse 500', rollcall: 'InstanceResponse 400'}
    - {request: '^GET /v3/admin/cs/history.*id=987', field: status, nacos: '400', rollcall: '404'}

- what: >-
    For a weight that is no number, and for a gRPC body that is no JSON, Nacos passes on the text of a Java exception.
    Rollcall says what is wrong.
  rules:
    - {request: 'weight=heavy', field: 'body$', nacos: '"For input string'}
    - {request: '\{broken', field: 'body\.message$', nacos: '"errCode: 101'}

- what: >-
    Nacos drops from some answers a value that its other answers about the same thing have: `md5`, `type` and the data
    key in some searches and in a beta, `instanceId` after a v2 or v3 registration, and fields of a service, a cluster or
    a client in some lists. Rollcall always gives it.
  rules:
    - {field: '.*\.instanceId$', nacos: 'absent|null', rollcall: '"\$ip#'}
    - {request: 'search=|/config/list|/history/configs|beta', field: '.*\.(md5|type|encryptedDataKey|createIp)$', nacos: 'null'}
    - {request: 'withInstances=true', field: '.*\.(ephemeral|namespace|namespaceId|selector|clusterName|healthChecker|metadata)$', nacos: 'null'}
    - {request: '/v3/admin/ns/client\?', field: 'body\.data\.client(Ip|Port)$', nacos: 'null|0'}

- what: >-
    Nacos's SQL shows through: its embedded database pads `opType` with spaces, and `_` in a search matches any
    character, since it is not escaped. Rollcall does not pad, and has only the documented `*`.
  rules:
    - {field: '.*\.opType$', nacos: '"[IUD] +"', rollcall: '"[IUD]"'}
    - {request: 'dataId=d_', field: 'body\.(pageItems\.#|pagesAvailable|totalCount)$'}

- what: >-
    Over gRPC, though not over HTTP, Nacos registers an instance with an empty `ip`, which no caller can reach, and an
    empty batch leaves an empty service behind. Rollcall refuses the first, and the second leaves nothing.
  rules:
    - {request: '"ip":""', field: 'body\.(errorCode|message|resultCode|success|type)$'}
    - {request: '^GET /v1/ns/service/list\?namespaceId=\$id&groupName=batch', field: 'body\.(count|doms\.#)$', nacos: 1$, rollcall: 0$}

- what: >-
    Nacos tells a fuzzy watcher of services that went while it was away in a batch, where the Java SDK ignores removals.
    Rollcall sends each as a change, which the SDK obeys.
  rules:
    - {request: '^pushes again', field: 'body\.NamingFuzzyWatch(SyncRequest:FUZZY_WATCH_DIFF|ChangeNotifyRequest:.*card$)'}

- what: >-
    Nacos 3.0 answers 200 with no body when it refuses a change to users or roles. Rollcall answers 400, as 2.5 does.
  rules:
    - {request: '^(POST|DELETE) /v[13]/auth/', field: status, nacos: '200 ""$', rollcall: '400'}

- what: >-
    Nacos labels some plain text as JSON, and some answers not at all. Rollcall's `Content-Type` is that of the body.
  rules:
    - {failed: true, field: type}
    - {request: '/configs/listener|^await', field: type, nacos: json, rollcall: plain}
    - {request: '/actuator/health', field: type, nacos: vnd.spring, rollcall: json}

- what: >-
    For an instance that came over gRPC without a cluster, Nacos has `null` or nothing in the middle of `instanceId`.
    Rollcall has `DEFAULT`, as in the instance itself.
  rules:
    - {field: '.*\.instanceId$', nacos: '"\$ip#\d+#(null)?#', rollcall: '"\$ip#\d+#DEFAULT#'}

- what: >-
    Nacos fails to delete a tagged version, and goes on serving it. Rollcall deletes it.
  rules:
    - {request: '^DELETE .*tag=blue', field: status, nacos: '500 .*oldConfigAllInfo4Gray', rollcall: '200'}
    - {request: 'ConfigRemoveRequest.*"tag":"blue"', failed: true, field: 'body\.(errorCode|message|resultCode|success)$'}
    - {request: '^GET .*tag=blue&deleted', field: status, nacos: '200', rollcall: '404'}

- what: >-
    Nacos fails to set the health of a persistent instance by hand. Rollcall sets it.
  rules:
    - {request: '/health/instance', field: status, nacos: '400 .*can''t register ephemeral', rollcall: '200'}
    - {request: '^GET .*/ns/instance\?.*&marked', field: 'body\.(data\.)?healthy$', nacos: 'true', rollcall: 'false'}

- what: >-
    Nacos 2.5 on its embedded database ignores the policy of an import or a clone. Rollcall obeys it.
  rules:
    - {request: '/v1/cs/configs.*policy=SKIP', field: 'body\.data\.(skipCount|skipData|succCount)$'}

- what: >-
    Nacos's v2 list of a service's publishers is empty unless `ip` and `port` are given. Rollcall lists them all.
  rules:
    - {request: '/v2/ns/client/service/publisher/list', field: 'body\.data\.#$', nacos: 0$, rollcall: 1$}

- what: >-
    Nacos repeats the `tag` in its answer to a gRPC query, which the Go and Python SDKs cannot parse. Rollcall leaves it out.
  rules:
    - {request: ConfigQueryRequest, field: 'body\.tag$', rollcall: absent}
