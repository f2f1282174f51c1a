"""A broker that demands TLS, a client certificate or SCRAM on a port each, and enforces ACLs."""

import subprocess
from collections.abc import Iterable
from pathlib import Path

from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from broker import Broker
from client import Kafka
from ports import free_port

# The kind of resource, its name, and the operation. A name that ends in a dot is a prefix.
Right = tuple[str, str, str]


class SecureBroker(Broker):
    """The plain port stays open for the tests' own client, which may do anything."""

    def __init__(self, folder: Path, key_password: str) -> None:
        super().__init__(folder)
        certificates(folder, key_password)
        self.addresses = {name: f"127.0.0.1:{free_port()}" for name in ("TLS", "MUTUAL", "SCRAM")}
        listeners = {"PLAINTEXT": self.address, "CONTROLLER": f"127.0.0.1:{self.port + 1}", **self.addresses}
        protocols = "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,TLS:SSL,MUTUAL:SSL,SCRAM:SASL_SSL"
        login = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        self.properties |= {
            "listeners": ",".join(f"{name}://{address}" for name, address in listeners.items()),
            "listener.security.protocol.map": protocols,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": str(folder / "broker.both"),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": str(folder / "ca.pem"),
            "listener.name.mutual.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.scram.scram-sha-512.sasl.jaas.config": login,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS;User:CN=client",
        }


def certificates(folder: Path, key_password: str) -> None:
    """`<name>.pem` and `<name>.key` for ca, broker, client and stranger. Only the client's key is encrypted."""
    folder.mkdir(parents=True, exist_ok=True)
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    extras = {
        "ca": ["-noenc"],
        "stranger": ["-noenc"],
        "broker": ["-noenc", *signed, "-addext", "subjectAltName=IP:127.0.0.1"],
        "client": ["-passout", f"pass:{key_password}", *signed],
    }
    for name, extra in extras.items():
        request = f"req -x509 -newkey rsa:2048 -days 2 -subj /CN={name} -keyout {name}.key -out {name}.pem"
        subprocess.run(["openssl", *request.split(), *extra], cwd=folder, check=True, capture_output=True)
    (folder / "broker.both").write_text((folder / "broker.key").read_text() + (folder / "broker.pem").read_text())


def admit(kafka: Kafka, user: str, password: str, rights: Iterable[Right]) -> None:
    """Makes a SCRAM user with exactly these rights."""
    credential = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
    upsertion = UserScramCredentialUpsertion(user, credential, password.encode())
    kafka.admin.alter_user_scram_credentials([upsertion])[user].result()
    bindings = [
        AclBinding(
            ResourceType[kind],
            name,
            ResourcePatternType.PREFIXED if name.endswith(".") else ResourcePatternType.LITERAL,
            f"User:{user}",
            "*",
            AclOperation[operation],
            AclPermissionType.ALLOW,
        )
        for kind, name, operation in rights
    ]
    for creation in kafka.admin.create_acls(bindings).values():
        creation.result()

    # The broker applies metadata in order, so once it shows a later topic it knows the user and the rights.
    kafka.create(f"after-{user}")
