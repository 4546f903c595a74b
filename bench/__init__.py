"""freeboard's benchmarks. They read /proc, so they need Linux.

A benchmark is a function from a `Context` to findings, listed in `__main__`. It interleaves the samples of
freeboard and its peer, so that both meet the same noise, and checks every reply that it times.

A peer is another program that does the same job. A floor is the time of the least work that the job needs,
such as copying a result through a pipe once.
"""
