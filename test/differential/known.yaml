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
    metadata, descriptions and tags, omitted paging and search parameters, and a permission for a role that has no user
    yet are all accepted.
  rules:
    - {request: 'lenient|配置|订单|=a b&|a_b|v\*1100|groupName=a/b|\$id\.x', field: status, nacos: '400', rollcall: '200'}
    - {request: '^grpc .*("lenient"|t\*17)', failed: true, field: 'body\.(errorCode|message|resultCode|success|type)$'}
    - {request: '^POST /v[13]/auth/permission.*role=\$id-none', field: 'body$|type', nacos: '""|-'}
    - {request: '^GET .*(search=|/list\?)', field: status, nacos: '[45]00 .*(pageNo|dataId)', rollcall: '200'}

- what: >-
    One answer serves all client versions. HTTP instance lists also have the fields that 1.x clients read (`dom`, `env`,
    `metadata`, `useSpecifiedURL`, `valid`), and the unused `allIPs` has its 2.x spelling.
  rules:
    - {request: '/ns/instance/list', field: 'body\.(data\.)?(dom|env|metadata|useSpecifiedURL|hosts\.\d+\.valid)$', nacos: absent}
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
    - {request: '/login\?', field: status, nacos: '500', rollcall: '403'}
    - {request: '/v3/auth/user/login\?username=\$id&password=wrong', failed: true, field: 'body$'}

- what: >-
    Figures, settings and switches that concern Nacos's Java server, its database or its replication are left out of the
    state, the members and the metrics, and Rollcall's own are added.
  rules:
    - {request: 'onlyStatus=false', field: 'body\.(data\.)?(cpu|load|mem|responsibleInstanceCount)$'}
    - {request: '/state \|', field: 'body\.(data\.)?(default|is|max|notify|plugin_|config_retention|console_ui|datasource_|rollcall_version|standalone_mode)'}
    - {request: '/core/cluster/', field: '.*\.(abilities\.|extendInfo\.|grpcReportEnabled)'}
    - {request: '/core/loader/', field: '.*\.(cpu|load|threshold)$', rollcall: absent}
    - {request: '^GET .*/switches', field: 'body\.', rollcall: absent}

- what: >-
    Asked for the history entry of another config, which the caller may have no right to, Rollcall answers as for an
    unknown one. Nacos reveals that it exists, with `Please check dataId, group or namespaceId.`
  rules:
    - {request: 'dataId=ax&nid=', field: status, nacos: '403|malformed', rollcall: '200|404'}

# Not mended, and no fault of Nacos's.

- what: >-
    A refusal has Nacos's status and code, and Nacos's text for illegal names, missing parameters, failed logins,
    conflicts and what is not found. Rollcall words the others itself: Nacos's are often those of Java exceptions, and
    change between its versions.
  rules:
    - {failed: true, field: 'body$|body\.(message|data)$', nacos: '"', rollcall: '"'}

- what: >-
    A few of Nacos's refusals come in another envelope than the rest of their API version: those of its web framework,
    and of an illegal name for a new namespace. Rollcall uses the version's envelope for them.
  rules:
    - {request: '/v[23]/', failed: true, field: 'body$', nacos: '"(Param ''.*'' is illegal|caused: )', rollcall: '\{\}'}
    - {request: '^POST /v3/auth/user.*\$id-2', failed: true, field: 'body\.(code|data|error|path|status|timestamp)$'}
    - {request: '/v1/', failed: true, field: 'body$', nacos: '\{\}', rollcall: '"'}

- what: >-
    Nacos leaves fields of some answers null or out although it has their values, such as `md5` in search results and
    `instanceId` after a v2 or v3 registration. Rollcall fills them in, and writes `""` for an empty text.
  rules:
    - {field: '.*\.instanceId$', nacos: 'absent|null', rollcall: '"\$ip#'}
    - {request: '/cs/', field: '.*\.(md5|type|encryptedDataKey|createUser|createIp)$', nacos: 'null'}
    - {request: 'withInstances=true', field: '.*\.(ephemeral|namespace|namespaceId|selector|clusterName|healthChecker|metadata)$', nacos: 'null'}
    - {request: '/v3/admin/ns/client\?', field: 'body\.data\.client(Ip|Port)$', nacos: 'null|0'}
    - {request: 'ConfigQueryRequest|^pushes old', field: '.*\.(encryptedDataKey|tenant)$', nacos: absent, rollcall: '""'}

- what: >-
    Nacos takes some requests that name nothing: an empty `ip` or service name, the removal of an empty `dataId`, an
    update of a namespace that does not exist. Rollcall refuses them, and so is stricter here. An empty batch of
    instances creates no service.
  rules:
    - {request: '"ip":""|ServiceQueryRequest.*"serviceName":""|RemoveRequest.*"dataId":""', field: 'body\.(errorCode|message|resultCode|success|type|serviceInfo)$'}
    - {request: '/beat\?.*@@s$|^PUT .*namespace.*-none', field: status, nacos: '200', rollcall: '40[04]'}
    - {request: '^GET /v1/ns/service/list\?namespaceId=\$id&groupName=batch', field: 'body\.(count|doms\.#)$', nacos: 1$, rollcall: 0$}

- what: >-
    Nacos's database shows through: `opType` is padded with spaces, `_` is a wildcard in a search, and `createIp` is
    that of the last writer. Rollcall does not pad, has only `*`, and names the creator.
  rules:
    - {field: '.*\.opType$', nacos: '"[IUD] +"', rollcall: '"[IUD]"'}
    - {request: 'dataId=d_', field: 'body\.(pageItems\.#|pagesAvailable|totalCount)$'}
    - {request: 'show=all', field: 'body\.createIp$', nacos: '"', rollcall: '"'}

# Faults of Nacos.

- what: >-
    Nacos reports some mistakes of the caller as a failure of its own (status 500, code 30000, or a malformed status
    line), or with the code of another mistake. Rollcall answers 4xx with the code of that mistake.
  rules:
    - {request: 'metadata=bad|=half|=heavy|beat=broken|/console/namespaces', field: status, nacos: '500', rollcall: '40[04]'}
    - {request: '/v[23]/.*ns/', failed: true, field: 'body\.code$', nacos: '30000', rollcall: '2[01]0'}
    - {request: '^PUT /v3/auth/user.*-none', field: status, nacos: '403', rollcall: '400'}
    - {request: 'zip \{\}', field: status, nacos: '500', rollcall: '200 100005'}
    - {request: '"serviceName":"",', field: status, nacos: 'ErrorResponse 500', rollcall: 'InstanceResponse 400'}
    - {request: '^GET /v3/admin/cs/history.*id=987', field: status, nacos: '400', rollcall: '404'}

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
