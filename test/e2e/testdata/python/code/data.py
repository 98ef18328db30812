def contribution(rank):
    return 10 + rank
