"""A WSGI app that reduces a distraction in a posted photo.

gunicorn --preload --threads 4 web_worker:app
curl --data-binary @rocket.jpg 'localhost:8000/?box=165,115,215,370' -o edited.jpg
"""

from urllib.parse import parse_qs

import recsal

MAX_BODY_BYTES = 40_000_000
model = recsal.load_model(backend="cpu", threads=1)  # the server's workers use all cores


def app(environ, start_response):
    try:
        if not 0 < (length := int(environ.get("CONTENT_LENGTH") or 0)) <= MAX_BODY_BYTES:
            raise ValueError(f"expected a body of 1 to {MAX_BODY_BYTES:,} bytes, got {length:,}")
        box = parse_qs(environ["QUERY_STRING"]).get("box")
        mask = box and recsal.Box._make(int(value) for value in box[0].split(","))
        photo = environ["wsgi.input"].read(length)
        edit = recsal.reduce_distraction(photo, mask, model=model, max_pixels=50_000_000)
        status, content_type, body = "200 OK", "image/jpeg", edit.encode("jpeg", metadata=False)
    except (recsal.RecsalError, TypeError, ValueError) as error:
        status, content_type, body = (
            "400 Bad Request",
            "text/plain; charset=utf-8",
            str(error).encode(),
        )
    start_response(status, [("Content-Type", content_type)])
    return [body]
