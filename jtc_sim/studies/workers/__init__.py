"""What sweeps and recognition studies run on: batches, local workers, Dask, and a locked store."""
