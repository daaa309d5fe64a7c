"""The peers' side of each comparison. Takes and prints JSON; imports nothing of Hubbub's."""

import json
import string
import sys
import time

from pure_ldp import frequency_oracles as pure
from pure_ldp.heavy_hitters import PEMClient, PEMServer


def pure_ldp_pair(mechanism, epsilon, names):
    place = {name: i for i, name in enumerate(names)}.__getitem__
    size = len(names)
    if mechanism == "flh":
        options = {"k": 500, "use_olh": True, "index_mapper": place}
        server = pure.FastLHServer(epsilon, size, **options)
        return pure.FastLHClient(epsilon, size, **options), server
    if mechanism == "oue":
        options = {"use_oue": True, "index_mapper": place}
        return pure.UEClient(epsilon, size, **options), pure.UEServer(epsilon, size, **options)
    if mechanism == "rappor":
        server = pure.RAPPORServer(0.54, 128, 2, size, 8, index_mapper=place)
        return pure.RAPPORClient(0.54, 128, server.get_hash_funcs(), 8, index_mapper=place), server
    hadamard = mechanism == "hcms"
    server = pure.CMSServer(epsilon, 1024, 1024, is_hadamard=hadamard)
    return pure.CMSClient(epsilon, server.get_hash_funcs(), 1024, is_hadamard=hadamard), server


def histogram(mechanism, epsilon, names, counts, simplex=False):
    """Set-up is not timed."""
    client, server = pure_ldp_pair(mechanism, epsilon, names)
    values = [name for name, count in zip(names, counts, strict=True) for _ in range(count)]
    began = time.process_time()
    for value in values:
        server.aggregate(client.privatise(value))
    estimates = server.estimate_all(names, suppress_warnings=True, normalization=2 * simplex)
    return {"seconds": time.process_time() - began, "counts": list(map(float, estimates))}


def heavy_hitters(values, k):
    """PEM over HCMS, two letters a level. Its OLH would hash all 26**6 strings for each report."""
    shape = {"epsilon": 4, "start_length": 0, "max_string_length": 6, "fragment_length": 2}
    shape["alphabet"] = set(string.ascii_lowercase)
    hashed = {"epsilon": 4, "k": 1024, "m": 1024}
    oracle = pure.CMSServer(**hashed, is_hadamard=True)
    randomizer = pure.CMSClient(4, oracle.get_hash_funcs(), 1024, is_hadamard=True)
    client, server = PEMClient(**shape, fo_client=randomizer), PEMServer(**shape, fo_server=oracle)
    began = time.process_time()
    for value in values:
        server.aggregate(client.privatise(value))
    words, _ = server.find_heavy_hitters(k=k)
    return {"seconds": time.process_time() - began, "words": list(words)}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.load(sys.stdin))))
