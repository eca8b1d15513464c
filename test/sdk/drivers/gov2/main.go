// Command gov2 drives the official Go SDK, version 2. See package protocol.
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/nacos-group/nacos-sdk-go/v2/clients"
	"github.com/nacos-group/nacos-sdk-go/v2/clients/config_client"
	"github.com/nacos-group/nacos-sdk-go/v2/clients/naming_client"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/model"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"

	"github.com/rollcall-registry/rollcall/test/sdk/drivers/protocol"
)

func main() {
	os.Stdout = os.Stderr // Sends the SDK's log there. Package protocol has the real one.
	ca := os.Getenv("DRIVER_CA")
	param := vo.NacosClientParam{ClientConfig: &constant.ClientConfig{
		Username: os.Getenv("DRIVER_USERNAME"), Password: os.Getenv("DRIVER_PASSWORD"),
		TLSCfg:   constant.TLSConfig{Appointed: true, Enable: ca != "", CaFile: ca},
		CacheDir: "cache", LogDir: "log", AppendToStdout: true,
		UpdateCacheWhenEmpty: true,
	}}
	if tag := os.Getenv("DRIVER_TAG"); tag != "" {
		param.ClientConfig.AppConnLabels = map[string]string{"Vipserver-Tag": tag}
	}
	for _, server := range protocol.Servers() {
		param.ServerConfigs = append(param.ServerConfigs, constant.ServerConfig{
			Scheme: protocol.Scheme(), IpAddr: server.Addr().String(), Port: uint64(server.Port()),
		})
	}
	configs, err := clients.NewConfigClient(param)
	if err != nil {
		log.Fatal(err)
	}
	naming, err := clients.NewNamingClient(param)
	if err != nil {
		log.Fatal(err)
	}
	protocol.Serve(sdk{configs, naming})
}

type sdk struct {
	configs config_client.IConfigClient
	naming  naming_client.INamingClient
}

func (s sdk) Publish(dataID, content string) (bool, error) {
	return s.configs.PublishConfig(vo.ConfigParam{DataId: dataID, Group: protocol.Group, Content: content})
}

func (s sdk) Get(dataID string) (string, error) {
	return s.configs.GetConfig(vo.ConfigParam{DataId: dataID, Group: protocol.Group})
}

func (s sdk) Listen(dataID string) error {
	return s.configs.ListenConfig(vo.ConfigParam{
		DataId: dataID, Group: protocol.Group,
		OnChange: func(_, _, _, content string) { protocol.Say("config", dataID, content) },
	})
}

func (s sdk) Register(service, ip string, port uint64) (bool, error) {
	return s.naming.RegisterInstance(vo.RegisterInstanceParam{
		ServiceName: service, Ip: ip, Port: port, Weight: 1, Enable: true, Healthy: true, Ephemeral: true,
	})
}

func (s sdk) Deregister(service, ip string, port uint64) (bool, error) {
	return s.naming.DeregisterInstance(vo.DeregisterInstanceParam{ServiceName: service, Ip: ip, Port: port, Ephemeral: true})
}

func (s sdk) Subscribe(service string) error {
	return s.naming.Subscribe(&vo.SubscribeParam{
		ServiceName: service,
		SubscribeCallback: func(instances []model.Instance, _ error) {
			line := []string{"instances", service}
			for _, instance := range instances {
				if instance.Healthy {
					line = append(line, fmt.Sprintf("%s:%d", instance.Ip, instance.Port))
				}
			}
			protocol.Say(line...)
		},
	})
}
