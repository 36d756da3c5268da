"""The Compose file, and the files it mounts, agree with each other."""

import re
import sys
import unittest

from shipped import DASHBOARD, ROOT, mounts, output, panels, services


def published():
    return [port for service in services().values() for port in service["ports"]]


class Files(unittest.TestCase):
    def test_compose_accepts_four_pinned_services(self):
        self.assertCountEqual(services(), ["jaeger", "tempo", "prometheus", "grafana"])
        for service in services().values():
            self.assertRegex(service["image"], r"^[a-z]+/[a-z]+:v?\d+\.\d+\.\d+$")

    def test_every_mounted_file_exists(self):
        files = [file for name in services() for file in mounts(name).values()]
        self.assertEqual([file for file in files if not file.is_file()], [])

    def test_every_file_that_a_service_is_told_to_read_is_mounted(self):
        for name, service in services().items():
            settings = [*(service.get("command") or []), *service.get("environment", {}).values()]
            for path in re.findall(r"/etc/\S+", " ".join(settings)):
                self.assertIn(path, mounts(name))

    def test_no_port_is_used_twice(self):
        ports = [port["published"] for port in published()]
        self.assertCountEqual(ports, set(ports))

    def test_every_port_binds_to_loopback(self):
        self.assertEqual({port.get("host_ip") for port in published()}, {"127.0.0.1"})

    def test_jaeger_can_start_alone(self):
        self.assertNotIn("depends_on", services()["jaeger"])

    def test_every_address_is_one_that_a_service_listens_on(self):
        def listening(name):
            config = "".join(file.read_text() for file in mounts(name).values())
            return re.findall(r"(?:0\.0\.0\.0:|listen_port: )(\d+)", config)

        by_default = {"prometheus": ["9090"], "grafana": ["3000"]}
        ports = {name: by_default.get(name) or listening(name) for name in services()}
        for file in ROOT.glob("deploy/**/*.yaml"):
            for name, port in re.findall(r"http://(\w+):(\d+)", file.read_text()):
                self.assertIn(port, ports.get(name, []), f"{name} in {file.name}")
        for name, service in services().items():
            for port in service["ports"]:
                self.assertIn(str(port["target"]), ports[name], name)

    def test_every_panel_has_a_provisioned_data_source(self):
        provisioned = (ROOT / "deploy/grafana/datasources.yaml").read_text()
        for panel in panels():
            self.assertRegex(
                provisioned, r"type: {type}\s+uid: {uid}\n".format(**panel["datasource"])
            )

    def test_the_dashboard_is_what_its_source_prints(self):
        printed = output(sys.executable, "-B", "deploy/dashboard")
        self.assertTrue(printed == DASHBOARD.read_text(), "see deploy/dashboard/__main__.py")
