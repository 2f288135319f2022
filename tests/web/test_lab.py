import http.client
import json
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

import surefoot
from surefoot import SurefootError
from surefoot.web.settings import HORIZONS, WAYS

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def lab():
    with surefoot.lab(0, critic_budget=40) as running:
        yield running


@pytest.fixture
def page(lab, visit):
    return settled(visit(lab.address))


def settled(page):
    page.wait_for_selector("#results:is([data-state=done], [data-state=failed])")
    assert page.get_attribute("#results", "data-state") == "done", page.inner_text("#verdict")
    return page


def readout(page, name):
    return float(page.inner_text(f"#{name} dd").split()[0])


def post(address, body, **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)
    connection.request("POST", "/courses", body, {"Content-Type": "application/json"} | headers)
    with connection.getresponse() as reply:
        return reply.status, reply.read()


def test_the_page_shows_what_the_library_measures(page):
    page.fill("[name=horizon]", "20")
    page.fill("[name=gust]", "0.08")
    settled(page)
    data = surefoot.record("surefoot/Slalom-v0", 80, dagger=4, tags=True, bandwidth=0.02)
    agent = surefoot.fit(data, bandwidth=0.02, route_tags=True, horizon=20)
    result = surefoot.rollout(agent, surefoot.Environment("surefoot/Slalom-v0", {"gust": 0.08}), 200)
    assert readout(page, "success") == pytest.approx(100 * result.success_rate)
    assert readout(page, "collisions") == sum(episode.outcome == "failure" for episode in result.played)
    assert readout(page, "changes") == pytest.approx(result.route_changes, abs=0.051)
    assert readout(page, "draws") == pytest.approx(result.draws, abs=0.51)
    assert readout(page, "budget") == 5.7
    assert readout(page, "drift") == pytest.approx(0.81 * 0.08 * 5 * 20**0.5, rel=0.1)
    assert "over the budget" in page.inner_text("#verdict")

    curve = page.evaluate("document.querySelector('#success-chart').data[3]")
    assert curve["x"] == list(HORIZONS)
    assert curve["y"][HORIZONS.index(20)] == pytest.approx(100 * result.success_rate)
    colours = dict(zip(HORIZONS, curve["marker"]["color"], strict=True))
    assert (colours[8], colours[40]) == ("#1a9468", "#cc2f3b")  # green and red


def test_the_controls_teach_the_lesson(page):
    committed, paths = readout(page, "success"), page.locator("#course").evaluate("c => c.toDataURL()")
    page.fill("[name=horizon]", "1")
    assert readout(settled(page), "success") < committed
    assert readout(page, "changes") > 10
    assert page.locator("#course").evaluate("c => c.toDataURL()") != paths
    page.fill("[name=horizon]", "40")
    page.fill("[name=gain]", "0.7")
    assert readout(settled(page), "success") == 0
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 360")


def test_each_way_plays_as_it_should(page):
    found = {}
    for way in [*WAYS][1:]:
        page.select_option("select", way)
        page.wait_for_selector("#results:is([data-state=sweeping], [data-state=done])")
        found[way] = {name: readout(page, name) for name in ("success", "changes", "draws")}
    assert found["ensemble"]["success"] < 30 < found["stored"]["success"] < 75 < found["adaptive"]["success"]
    assert (found["held"]["changes"], found["tracked"]["success"]) == (0, 100)
    assert found["adaptive"]["draws"] > 2 * found["held"]["draws"]
    assert found["critic"] not in [found[way] for way in found if way != "critic"]


def test_a_drag_asks_only_for_where_it_began_and_ended(page):
    asked = []
    page.on(
        "request", lambda sent: sent.url.endswith("courses") and asked.append(sent.post_data_json["horizon"])
    )
    page.evaluate("""() => {
      for (let horizon = 13; horizon <= 33; horizon++) {
        document.forms[0].horizon.value = horizon;
        document.forms[0].horizon.dispatchEvent(new Event("input", { bubbles: true }));
      }
    }""")
    assert "H = 33" in settled(page).inner_text("#verdict")
    assert asked == [13, 33]


@pytest.mark.parametrize(
    "body",
    [
        '{"horizon": 41}',
        '{"horizon": 0}',
        '{"way": "x"}',
        '{"knobs": {"gust": NaN}}',
        '{"knobs": {"gain": 9}}',
        '{"courses": 9}',
        "[",
    ],
)
def test_a_setting_out_of_bounds_is_refused(lab, body):
    assert post(lab.address, body)[0] == 422


def test_it_answers_only_its_own_page(lab):
    assert post(lab.address, "{}", Origin=lab.address)[0] == 200
    assert post(lab.address, "{}", Origin="http://other.invalid")[0] == 403
    assert post(lab.address, "{}", Host="other.invalid", Origin="http://other.invalid")[0] == 400


def test_a_port_in_use_is_refused():
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(SurefootError, match="another --port"),
    ):
        surefoot.lab(taken.getsockname()[1])


def test_the_command_serves_until_it_is_stopped():
    line = [sys.executable, "-m", "surefoot", "lab", "--port", "0", "--json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(
                word for said in process.stderr for word in said.split() if word.startswith("http://")
            )
            assert address.startswith("http://127.0.0.1:")
            assert json.loads(post(address, '{"way": "critic"}')[1]) == {"waiting": True}
        finally:
            process.send_signal(signal.SIGINT)
        printed, errors = process.communicate(timeout=60)
    assert (process.returncode, json.loads(printed)) == (0, {"address": address})
    assert "Traceback" not in errors
