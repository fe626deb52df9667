import threading

from vlm_genai_ros.things.background import Worker


def test_jobs_with_pauses_between_share_one_thread_which_ends_with_its_worker():
    worker = Worker()
    threads = set()
    for _ in range(20):
        threads.add(worker.submit(threading.current_thread).result())
        worker.wait(None)
    (thread,) = threads
    del worker
    thread.join(10)
    assert not thread.is_alive()
