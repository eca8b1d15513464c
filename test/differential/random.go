package differential

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
)

// The moves of random cases. Each <a|b> is replaced by one of its choices; a
// choice is listed twice to make it likelier, and some are invalid.
//
// Every address belongs to one protocol and one cluster, because Rollcall lists an
// address once where Nacos shows each claim, and the lists would never agree again.
var themes = []struct {
	name          string
	writes, reads []string
}{
	{
		name: "config",
		writes: []string{
			`POST /v1/cs/configs | form tenant=$id&dataId=<a|a|b.yaml>&group=<G|G|G|H|>&content=<one|two|é: 1%0D%0A|%20>&type=<|yaml|json|odd><|&appName=shop><|&desc=why>`,
			`POST /v1/cs/configs?tenant=$id&dataId=a&group=G&content=<one|two> | header casMd5: <f97c5d29941bfb1b2fdab0874906ab82|b8a9f715dbb64fd5c56e7783c6820a61>`,
			`POST /v2/cs/config | form namespaceId=$id&dataId=<a|b.yaml|b.yaml|no/slash>&group=G&content=<one|two|three><|&type=properties><|&configTags=t1,t2>`,
			`grpc a ConfigPublishRequest {"tenant":"$id","dataId":"<a|b.yaml>","group":"G","content":"<one|two|three|>"<|,"casMd5":"f97c5d29941bfb1b2fdab0874906ab82"><|,"additionMap":{"type":"xml"}>}`,
			`DELETE </v1/cs/configs?tenant|/v2/cs/config?namespaceId>=$id&dataId=<a|b.yaml>&group=<G|G|H>`,
			`grpc a ConfigRemoveRequest {"tenant":"$id","dataId":"<a|b.yaml>","group":"G"}`,
		},
		reads: []string{
			`GET </v1/cs/configs?tenant|/v2/cs/config?namespaceId>=$id&dataId=<a|a|b.yaml>&group=<G|G|G|H>`,
			`GET /v1/cs/configs?show=all&tenant=$id&dataId=<a|b.yaml>&group=G`,
			`GET /v1/cs/configs?search=<accurate|blur>&tenant=$id&dataId=<||a|b*>&group=<|G>&pageNo=<1|1|2>&pageSize=10`,
			`GET /v1/cs/history?search=accurate&tenant=$id&dataId=a&group=G&pageNo=1&pageSize=2 | ordered`,
			`grpc a ConfigQueryRequest {"tenant":"$id","dataId":"<a|b.yaml>","group":"G"}`,
			`grpc a ConfigBatchListenRequest {"listen":true,"configListenContexts":[{"tenant":"$id","dataId":"<a|b.yaml>","group":"G","md5":"<|f97c5d29941bfb1b2fdab0874906ab82>"}]}`,
		},
	},
	{
		name: "naming",
		writes: []string{
			`POST </v1|/v2>/ns/instance?namespaceId=$id&serviceName=s&ip=$ip&port=<21001|21001&clusterName=DEFAULT|21002&clusterName=B><|&weight=2.5|&weight=0|&weight=10001><|||&enabled=false><|&metadata={"k":"v"}|&metadata=k=w,z=1|&metadata=bad>`,
			`POST /v1/ns/instance | form namespaceId=$id&serviceName=<s|DEFAULT_GROUP@@s|G@@s>&ip=$ip&port=21001<|&healthy=false>`,
			`DELETE </v1|/v2>/ns/instance?namespaceId=$id&serviceName=s&ip=$ip&port=<21001|21002&clusterName=B><||&ephemeral=false>`,
			`PUT /v1/ns/instance/beat?namespaceId=$id&serviceName=DEFAULT_GROUP@@s&ip=$ip&port=21001`,
			`grpc a InstanceRequest {"namespace":"$id","groupName":"DEFAULT_GROUP","serviceName":"s","type":"<registerInstance|registerInstance|deregisterInstance>","instance":{"ip":"$ip","port":<21003|21004><|,"weight":3><|,"healthy":false><|,"metadata":{"g":"1"}>}}`,
			`grpc b BatchInstanceRequest {"namespace":"$id","groupName":"DEFAULT_GROUP","serviceName":"s","type":"batchRegisterInstance","instances":[<{"ip":"$ip","port":21005,"clusterName":"B"}|{"ip":"$ip","port":21006,"clusterName":"B"},{"ip":"$ip","port":21007,"clusterName":"C","enabled":false}>]}`,
		},
		reads: []string{
			`GET /v1/ns/instance/list?namespaceId=$id&serviceName=<s|s|s|G@@s><|&clusters=B|&clusters=DEFAULT,B><|&healthyOnly=true>`,
			`GET /v2/ns/instance/list?namespaceId=$id&serviceName=s<|&clusterName=B>`,
			`GET </v1|/v2>/ns/instance?namespaceId=$id&serviceName=s&ip=$ip&port=<21001|21002&clusterName=B|21003>`,
			`GET </v1|/v2>/ns/service/list?namespaceId=$id&pageNo=<1|1|2>&pageSize=10<|&groupName=G>`,
			`grpc c ServiceQueryRequest {"namespace":"$id","groupName":"DEFAULT_GROUP","serviceName":"s","cluster":"<||B>","healthyOnly":<false|true>}`,
		},
	},
}

// rounds keeps a case, with Nacos's lag, well inside the 15 s for which an
// instance stays healthy without a beat.
const rounds = 7

var choices = regexp.MustCompile(`<[^<>]*>`)

// Random returns the cases of a seed, one for each theme.
func Random(seed uint64) []*Case {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(list []string) string { return list[random.IntN(len(list))] }
	var cases []*Case
	for _, theme := range themes {
		c := &Case{Name: fmt.Sprintf("random %s %d", theme.name, seed)}
		for range rounds {
			for _, move := range []string{pick(theme.writes), pick(theme.reads)} {
				line := choices.ReplaceAllStringFunc(move, func(list string) string {
					return pick(strings.Split(strings.Trim(list, "<>"), "|"))
				})
				c.Steps = append(c.Steps, &Step{Line: line})
			}
		}
		cases = append(cases, c)
	}
	return cases
}
