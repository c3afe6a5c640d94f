"""moto's server, with SQS's deletes made atomic.

moto deletes a message by copying the queue's list without its lock. So of two deletes at once, one can bring back the
other's message.
"""

from moto.server import main
from moto.sqs.models import Queue

delete_message = Queue.delete_message


def delete_under_lock(queue, receipt_handle):
    with queue._messages_lock:
        delete_message(queue, receipt_handle)


Queue.delete_message = delete_under_lock
main()
