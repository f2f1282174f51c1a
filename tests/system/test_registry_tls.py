"""A registry behind TLS is trusted only by the authority that signed its certificate."""

from contextlib import closing

from daemon import priorwatch
from registry import Registry
from secure import certificates
from serializers import framed
from streams import MINUTE, draw


def test_only_the_named_authority_is_trusted(deployment):
    folder = deployment.folder
    certificates(folder, "a password")
    with closing(Registry()) as registry:
        deployment.monitor()
        deployment.send(map(framed("avro", 0, registry, folder), draw(300, span=MINUTE)))
        registry.demand_tls(folder / "broker.both")

        for trust in ({}, {"ca_file": "stranger.pem"}):
            deployment.config["registry"] = {"url": registry.url, **trust}
            refused = priorwatch("check", "--config", deployment.write(), status=None)
            assert refused.returncode != 0
            assert "certificate verify failed" in refused.stdout + refused.stderr

        deployment.config["registry"] = {"url": registry.url, "ca_file": "ca.pem"}
        assert "No problems" in priorwatch("check", "--config", deployment.write()).stdout
