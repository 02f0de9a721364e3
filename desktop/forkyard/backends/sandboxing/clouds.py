"""The hosts of a model that a cloud serves: on AWS, Google Cloud or Azure."""

import configparser
from collections.abc import Iterable, Mapping
from contextlib import suppress

from forkyard.backends.sandboxing.common import folder, text_of

GOOGLE_SIGN_IN_HOSTS = ("oauth2.googleapis.com", "www.googleapis.com")


def vertex_hosts(regions: Iterable[str]) -> list[str]:
    hosts = [*GOOGLE_SIGN_IN_HOSTS, "aiplatform.googleapis.com"]
    for region in regions:
        if region in ("us", "eu"):
            hosts.append(f"aiplatform.{region}.rep.googleapis.com")
        elif region and region != "global":
            hosts.append(f"{region}-aiplatform.googleapis.com")
    return hosts


def aws_region(env: Mapping[str, str]) -> str:
    chosen = env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION")
    return chosen or _aws_profile(env).get("region") or "us-east-1"


def bedrock_hosts(regions: Iterable[str]) -> list[str]:
    patterns = (
        *(f"{name}.{{}}.amazonaws.com" for name in ("bedrock", "bedrock-runtime", "sts")),
        *(f"{name}.{{}}.amazonaws.com" for name in ("bedrock-fips", "bedrock-runtime-fips")),
        *(f"{name}.{{}}.api.aws" for name in ("bedrock-mantle", "aws-external-anthropic")),
        "portal.sso.{}.amazonaws.com",
    )
    return [pattern.format(region) for region in regions if region for pattern in patterns]


def _aws_profile(env: Mapping[str, str]) -> dict[str, str]:
    name = env.get("AWS_PROFILE") or "default"
    config = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#", ";"))
    for variable, usual in (("CONFIG", "config"), ("SHARED_CREDENTIALS", "credentials")):
        with suppress(configparser.Error):
            config.read_string(text_of(folder(env, f"AWS_{variable}_FILE", f".aws/{usual}")))
    sections = (section for section in (f"profile {name}", name) if section in config)
    return {key: value for section in sections for key, value in config[section].items()}
