"""Each fault strikes a run that is under load, and leaves all its servers started."""

import random
import resource
import shutil
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from hubbub_aggregator.service import open_log
from hubbub_aggregator.settings import ROLES
from hubbub_sketches.wire import Slot, Upload, pack
from tests.faults.back_ends import PATIENCE, Redis
from tests.faults.deployment import FOLD_STEPS, Node, stop_all
from tests.faults.load import METRICS
from tests.servers import eventually, free_port


def _kill(run, role):
    node = run.chance.choice(run.deployment.having(role))
    node.stop()
    node.start()


def kill_gateway(run):
    _kill(run, "gateway")


def kill_aggregator(run):
    _kill(run, "aggregator")


def kill_api(run):
    _kill(run, "api")


def kill_publisher(run):
    _kill(run, "publisher")


def kill_service(run):
    _kill(run, run.chance.choice(ROLES))


def pause_past_a_rebalance(run):
    run.settle()
    node = run.chance.choice(run.deployment.having("aggregator"))
    node.send_signal(signal.SIGSTOP)
    run.seal_everywhere()  # so the others have taken its partitions
    node.send_signal(signal.SIGCONT)


def scale_1_3_1(run):
    deployment = run.deployment
    for wanted in (1, 3, 1, 2):
        while len(running := deployment.having("aggregator")) > wanted:
            deployment.remove(run.chance.choice(running))
        if len(running) < wanted:
            deployment.add(*["aggregator"] * (wanted - len(running)))
        run.flow()


def restart_broker(run):
    broker = run.chance.choice(run.deployment.broker.cluster)
    broker.stop(run.chance.choice([signal.SIGKILL, signal.SIGTERM]))
    broker.start()
    run.settle()
    with broker.admin() as admin:  # gives its partitions back, as Kafka does within five minutes
        admin.elect_leaders(0, raise_errors=False)


def cut_append_only_file(run):
    store = run.deployment.redis
    store.stop()
    newest = max(store.folder.glob("appendonlydir/*.incr.aof"), key=lambda f: f.stat().st_mtime)
    with newest.open("r+b") as file:
        file.truncate(int(newest.stat().st_size * run.chance.uniform(0.8, 1)))
    store.start()


def promote_stale_replica(run):
    store = run.deployment.redis
    folder = run.deployment.folder / f"replica-{free_port()}"
    with Redis(folder, "--replicaof", "127.0.0.1", store.port) as replica:
        replica.start()
        eventually(lambda: replica.ask("INFO")["master_link_status"] == "up", PATIENCE)
        eventually(lambda: not replica.ask("INFO")["aof_rewrite_in_progress"], PATIENCE)
        replica.ask("REPLICAOF", "NO", "ONE")
        run.seal_everywhere()  # none of which the replica hears of
        store.stop()
        replica.ask("CONFIG SET", "port", store.port)
        shutil.rmtree(store.folder)
        store.process, store.folder, replica.process = replica.process, folder, None


def lose_redis(run):
    store = run.deployment.redis
    store.stop()
    shutil.rmtree(store.folder / "appendonlydir")
    store.start()


def redis_out_of_memory(run):
    store = run.deployment.redis
    store.ask("CONFIG RESETSTAT")
    store.ask("CONFIG SET", "maxmemory", 1)
    eventually(lambda: "errorstat_OOM" in store.ask("INFO"), PATIENCE)
    eventually(lambda: not all(n.ready() for n in run.deployment.having("aggregator")), PATIENCE)
    run.flow()
    store.ask("CONFIG SET", "maxmemory", 0)


def _both_ways(run, send):
    """Hands uploads to two gateways, or twice to the only one."""
    for _ in range(10):
        upload, gateways = run.load.upload(run.chance, 500), run.deployment.having("gateway")
        verdicts = list(send(run.load.attempt, (gateways * 2)[:2], [upload] * 2))
        if {} in verdicts:
            run.load.ledger.record(upload, {}, repeated=True)
        else:
            run.load.deliver(upload, run.chance, repeated=True)


def retry_after_lost_202(run):
    _both_ways(run, map)
    upload = run.load.upload(run.chance, 500)
    run.load.attempt(run.deployment.having("gateway")[0], upload)
    run.flow()  # so that the first copy is committed before the second comes
    run.load.deliver(upload, run.chance, repeated=True)


def same_upload_at_once(run):
    with ThreadPoolExecutor(2) as pool:
        _both_ways(run, pool.map)


def add_partitions(run):
    topic = f"{run.deployment.settings.namespace}.reports"
    uploads = [run.load.upload(run.chance) for _ in range(10)]
    verdicts = [run.load.deliver(upload, run.chance) for upload in uploads]
    with run.deployment.broker.admin() as admin:
        (found,) = admin.describe_topics([topic])
        admin.create_partitions({topic: len(found["partitions"]) + 1})
    gateway = run.deployment.having("gateway")[0]
    gateway.stop(signal.SIGTERM)
    gateway.start()
    for upload, refusals in zip(uploads, verdicts, strict=True):  # through one that sees them all
        taken = {slot: part for slot, part in upload.entries.items() if slot not in refusals}
        run.load.attempt(gateway, Upload(upload.id, taken))


def crash_in_mid_fold(run, step=None):
    nodes = run.deployment.having("aggregator")
    (run.deployment.folder / f"crash-{step or run.chance.choice(FOLD_STEPS)}").touch()
    (dead,) = eventually(lambda: [n for n in nodes if not n.process.is_alive()], PATIENCE)
    dead.start()


def race_the_seal(run):
    """Uploads to one window from before it closes until they are refused."""

    def race(seed):
        chance = random.Random(seed)
        while not run.load.deliver(run.load.upload(chance, age=time.time() - moment), chance):
            time.sleep(0.005)

    moment = int(time.time() + 0.3) - 1.5
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(race, [run.chance.random(), run.chance.random()]))


def idle_partitions(run):
    run.load.one_partition = True
    run.seal_everywhere()
    run.load.one_partition = False


def roll_out_changed_metrics(run):
    """Gateways first or last. Senders use the new version as soon as one gateway serves it."""
    epsilon = round(run.chance.uniform(1, 3), 3)
    run.deployment.define(METRICS | {"steady": METRICS["steady"] | {"epsilon": epsilon}})
    run.gateways_first = not run.gateways_first
    waves = [[gateway] for gateway in run.deployment.having("gateway")]
    waves.append([node for node in run.deployment.nodes if "gateway" not in node.roles])
    for wave in waves if run.gateways_first else reversed(waves):
        stop_all(wave, signal.SIGTERM)
        for node in wave:
            node.launch()
        for node in wave:
            run.load.learn(node.wait())
            assert run.load.manifests["steady"].epsilon == epsilon


def garbage_on_the_topic(run):
    upload = run.load.upload(run.chance)
    outside = Upload(upload.id, dict.fromkeys(upload.entries, b"\xff" * 4))
    unknown = Upload(upload.id, {Slot("0" * 16, 0): bytes(4)})
    noise = b"?" + run.chance.randbytes(99)
    garbage = [b"", noise, pack([upload])[:-1], pack([outside]), pack([unknown])]
    with closing(open_log(run.deployment.settings)) as log:
        log.append([(run.chance.choice(log.lanes.all), data) for data in garbage])


def fill_the_disk(run):
    """A limit on the size of its files fails the process's writes, as a full disk does."""
    (node,) = run.deployment.nodes
    usual = resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (1024, usual[1]))
    upload = run.load.upload(run.chance)
    assert run.load.attempt(node, upload) is None
    eventually(lambda: not node.ready(), PATIENCE)
    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, usual)
    run.load.deliver(upload, run.chance, repeated=True)
    node.wait()


def second_process_on_the_folder(run):
    intruder = Node(run.deployment, ROLES)
    intruder.launch()
    intruder.process.join(PATIENCE)
    assert intruder.process.exitcode == 1
    assert "another `hubbub serve` is using it" in intruder.output()


def _replace_store_file(run, replacement):
    (node,), data = run.deployment.nodes, run.deployment.settings.data
    node.stop()
    for file in data.glob("store.sqlite*"):
        file.unlink()
    if replacement:
        replacement.rename(data / "store.sqlite")
    node.start()


def lose_store_file(run):
    _replace_store_file(run, None)


def restore_old_store_file(run):
    backup = run.deployment.folder / "backup.sqlite"
    with closing(sqlite3.connect(run.deployment.settings.data / "store.sqlite")) as store:
        store.execute("VACUUM INTO ?", [str(backup)])
    run.seal_everywhere()
    _replace_store_file(run, backup)


# With how often each comes, once all have come once.
_ANYWHERE = {
    retry_after_lost_202: 3,
    same_upload_at_once: 3,
    crash_in_mid_fold: 5,
    race_the_seal: 3,
    roll_out_changed_metrics: 1,
}
CLUSTERED = _ANYWHERE | {
    kill_gateway: 5,
    kill_aggregator: 5,
    kill_api: 2,
    kill_publisher: 2,
    pause_past_a_rebalance: 3,
    scale_1_3_1: 1,
    restart_broker: 1,
    cut_append_only_file: 5,
    promote_stale_replica: 2,
    lose_redis: 1,
    redis_out_of_memory: 3,
    add_partitions: 1,
    idle_partitions: 1,
    garbage_on_the_topic: 3,
}
EMBEDDED = _ANYWHERE | {
    kill_service: 5,
    fill_the_disk: 3,
    second_process_on_the_folder: 1,
    lose_store_file: 1,
    restore_old_store_file: 2,
}
