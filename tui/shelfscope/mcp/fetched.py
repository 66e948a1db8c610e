"""A resource or a prompt that a server has sent, as text."""

from shelfscope.base.jsontext import Record, record_of, records_of, text_of


def _content_text(content: Record) -> str:
    content = record_of(content.get("resource")) or content
    if "text" in content:
        return text_of(content["text"])
    data = text_of(content.get("blob") or content.get("data")).rstrip("=")
    kind = content.get("mimeType") or content.get("type") or "data"
    return f"({kind}, {len(data) * 3 // 4:,} bytes)" if data else f"({kind}: {content.get('uri')})"


def fetched_text(result: Record) -> str:
    """A resource's contents, or a prompt's messages with their roles. Binary data is only named."""
    texts = [_content_text(content) for content in records_of(result.get("contents"))]
    for message in records_of(result.get("messages")):
        texts.append(f"{message.get('role')}: {_content_text(record_of(message.get('content')))}")
    return "\n\n".join(texts)
