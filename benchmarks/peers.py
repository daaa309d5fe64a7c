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
    if mechanism == "hr":
        server = pure.HadamardResponseServer(epsilon, size, place)
        return pure.HadamardResponseClient(epsilon, size, server.get_hash_funcs(), place), server
    if mechanism == "hr1":  # its transform needs a power of two
        options = {"t": 1, "index_mapper": place}
        server = pure.HadamardMechServer(epsilon, size, **options)
        return pure.HadamardMechClient(epsilon, size, **options), server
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


def multi_freq_histogram(mechanism, epsilon, names, counts):
    """Numba's compiling is not timed."""
    from multi_freq_ldpy.pure_frequency_oracles import LH, SS, UE

    size, place = len(names), {name: i for i, name in enumerate(names)}
    client, aggregate = {
        "oue": (UE.UE_Client, lambda reports: UE.UE_Aggregator_MI(reports, epsilon)),
        "olh": (LH.LH_Client, lambda reports: LH.LH_Aggregator_MI(reports, size, epsilon)),
        "ss": (SS.SS_Client, lambda reports: SS.SS_Aggregator_MI(reports, size, epsilon)),
    }[mechanism]
    values = [name for name, count in zip(names, counts, strict=True) for _ in range(count)]
    aggregate([client(0, size, epsilon)])
    began = time.process_time()
    shares = aggregate([client(place[value], size, epsilon) for value in values])
    return {"seconds": time.process_time() - began, "counts": (shares * len(values)).tolist()}


def open_domain_pair(oracle, epsilon):
    """OLH and FastLH on their own would hash all 26**6 strings, so they go inside a sketch."""
    if oracle in ("cms", "hcms"):
        return pure_ldp_pair(oracle, epsilon, [])
    options = {"lh_k": 1000, "index_mapper": str}
    server = pure.SketchResponseServer(epsilon, 16, 4096, sketch_method=2, **options)
    return pure.SketchResponseClient(epsilon, 4096, server.get_hash_funcs(), **options), server


def heavy_hitters(values, k, oracle):
    """PEM, two letters a level."""
    shape = {"epsilon": 4, "start_length": 0, "max_string_length": 6, "fragment_length": 2}
    shape |= {"alphabet": set(string.ascii_lowercase), "index_mapper": str}
    randomizer, counter = open_domain_pair(oracle, 4)
    client, server = PEMClient(**shape, fo_client=randomizer), PEMServer(**shape, fo_server=counter)
    began = time.process_time()
    for value in values:
        server.aggregate(client.privatise(value))
    words, _ = server.find_heavy_hitters(k=k)
    return {"seconds": time.process_time() - began, "words": list(words)}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.load(sys.stdin))))
