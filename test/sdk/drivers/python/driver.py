"""Drives the official Python SDK. The protocol is in ../protocol/protocol.go."""

import asyncio
import logging
import os
import sys

from v2.nacos import (
    ClientConfig,
    ClientConfigBuilder,
    ConfigParam,
    DeregisterInstanceParam,
    Instance,
    NacosConfigService,
    NacosNamingService,
    RegisterInstanceParam,
    SubscribeServiceParam,
)

GROUP = "DEFAULT_GROUP"


def say(*words: str) -> None:
    print(*words, file=sys.__stdout__, flush=True)


def settings() -> ClientConfig:
    builder = (
        ClientConfigBuilder()
        .server_address(os.environ["DRIVER_SERVERS"])
        .username(os.environ["DRIVER_USERNAME"])
        .password(os.environ["DRIVER_PASSWORD"])
        .cache_dir("cache")
        .log_dir("log")
    )
    if tag := os.environ["DRIVER_TAG"]:
        builder.app_conn_labels({"Vipserver-Tag": tag})
    config = builder.build()
    config.update_cache_when_empty = True
    return config


def accepted(done: bool) -> None:
    if not done:
        raise RuntimeError("the SDK returned false")


async def on_config(_tenant: str, _group: str, data_id: str, content: str | None) -> None:
    say("config", data_id, content or "")


async def subscribe(naming: NacosNamingService, service: str) -> None:
    async def on_instances(instances: list[Instance]) -> None:
        say("instances", service, *(f"{i.ip}:{i.port}" for i in instances if i.healthy))

    await naming.subscribe(SubscribeServiceParam(service_name=service, subscribe_callback=on_instances))


async def run(configs: NacosConfigService, naming: NacosNamingService, words: list[str]) -> str:
    match words:
        case ["publish", data_id, content]:
            accepted(await configs.publish_config(ConfigParam(data_id=data_id, group=GROUP, content=content)))
        case ["get", data_id]:
            return await configs.get_config(ConfigParam(data_id=data_id, group=GROUP)) or ""
        case ["listen", data_id]:
            await configs.add_listener(data_id, GROUP, on_config)
        case ["register", service, ip, port]:
            accepted(await naming.register_instance(RegisterInstanceParam(service_name=service, ip=ip, port=int(port))))
        case ["deregister", service, ip, port]:
            accepted(
                await naming.deregister_instance(DeregisterInstanceParam(service_name=service, ip=ip, port=int(port)))
            )
        case ["subscribe", service]:
            await subscribe(naming, service)
        case _:
            raise ValueError(f"unknown command {words}")
    return ""


async def main() -> None:
    sys.stdout = sys.stderr
    logging.basicConfig(level=logging.INFO)
    configs = await NacosConfigService.create_config_service(settings())
    naming = await NacosNamingService.create_naming_service(settings())
    say("ready")
    while line := await asyncio.to_thread(sys.stdin.readline):
        try:
            say("ok", await run(configs, naming, line.split()))
        except Exception as error:  # The test decides what a failure means.
            say("error", repr(str(error)))


asyncio.run(main())
