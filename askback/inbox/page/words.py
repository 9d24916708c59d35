"""The page's own words in each of its languages. What a server wrote is never translated."""

import re
from collections.abc import Mapping

from askback.forms import Field
from askback.forms.addresses import WARNINGS
from askback.inbox.wording import ENDINGS, VERDICTS

ENGLISH = {
    **VERDICTS,
    **ENDINGS,
    **WARNINGS,
    "language": "en",
    "title": "Inbox",
    "connecting": "Connecting…",
    "live": "Live",
    "offline": "Not connected",
    "offline_help": "The server has stopped or is out of reach. Nothing can be answered until it is back.",
    "empty": "Nothing to answer",
    "empty_help": "Keep this page open. New questions appear here as they are asked.",
    "notify": "Notify me of new questions",
    "new_question": "A question is waiting for you",
    "recent": "Recent",
    "needs_script": "This page needs JavaScript. You can also answer with askback inbox in a terminal.",
    "signed_out": "You are not signed in",
    "bad_link": "This link has been used, or has expired",
    "local_help": "For a new link, run this in a terminal:",
    "shared_help": "Ask whoever runs this server for a sign-in link. They make one with",
    "sign_in": "Sign in",
    "sign_in_help": "Sign in on this browser to answer your questions. The link works once.",
    "sign_out": "Sign out",
    "time_left": "Expires in",
    "for": "for {}",
    "arguments": "What the assistant sent",
    "repeat": "An identical call already ended in the last hour",
    "address": "It asks you to open this address:",
    "approve": "Approve",
    "accept_button": "Accept",
    "decline_button": "Decline",
    "cancel_button": "Cancel",
    "cancel_help": "Close the question without deciding",
    "approved": "Approved",
    "elsewhere": "Answered elsewhere",
    "by": "by {}",
    "asked_again": "The tool went on to another question.",
    "optional": "optional",
    "yes": "Yes",
    "no": "No",
    "no_choice": "No answer",
    "separator": "; ",
    "required": "This needs an answer.",
    "must_be": "Must be {}.",
    "integer": "a whole number",
    "number": "a number",
    "valid": "a valid value",
    "not_confirmed": "The server did not confirm your answer. Please try again.",
}

CHINESE = {
    "open": "等待回答",
    "accept": "已接受",
    "decline": "已拒绝",
    "cancel": "已取消",
    "expired": "无人回答，已过期",
    "withdrawn": "回答前已被撤回",
    "unreachable": "无法询问任何人",
    "invalid_answer": "未被接受：工具认为回答无效",
    "running": "工具仍在处理。",
    "finished": "调用已结束。",
    "failed": "调用失败。",
    "stopped": "服务器已停止。",
    "unknown": "服务器在报告结果前已停止。请核实操作是否已执行。",
    "not_web": "这不是普通的网址。",
    "userinfo": "真正的网站是 @ 后面的名称，而不是前面的。",
    "lookalike": "网站名称含有可能仿冒其他网站的字符。",
    "language": "zh-Hans",
    "title": "收件箱",
    "connecting": "正在连接…",
    "live": "已连接",
    "offline": "连接已断开",
    "offline_help": "服务器已停止或无法访问，暂时不能在此回答。正在重试…",
    "empty": "没有待回答的问题",
    "empty_help": "请保持本页打开，新问题会自动显示在这里。",
    "notify": "有新问题时通知我",
    "new_question": "有一个问题等待你回答",
    "recent": "最近",
    "needs_script": "本页需要 JavaScript。你也可以在终端运行 askback inbox 来回答。",
    "signed_out": "你尚未登录",
    "bad_link": "此链接已被使用或已过期",
    "local_help": "在终端运行以下命令以获取新链接：",
    "shared_help": "请向服务器管理员索取登录链接。生成链接的命令是",
    "sign_in": "登录",
    "sign_in_help": "在此浏览器登录后即可回答你的问题。链接只能使用一次。",
    "sign_out": "退出登录",
    "time_left": "剩余时间",
    "for": "用户 {}",
    "arguments": "助手发送的参数",
    "repeat": "一小时内已有完全相同的调用结束",
    "address": "它请你打开这个网址：",
    "approve": "批准",
    "accept_button": "接受",
    "decline_button": "拒绝",
    "cancel_button": "取消",
    "cancel_help": "不作决定，关闭此问题",
    "approved": "已批准",
    "elsewhere": "已在别处回答",
    "by": "回答人 {}",
    "asked_again": "工具接着提出了下一个问题。",
    "optional": "选填",
    "yes": "是",
    "no": "否",
    "no_choice": "不回答",
    "separator": "；",
    "required": "此项必填。",
    "must_be": "要求：{}。",
    "integer": "整数",
    "number": "数字",
    "valid": "有效的值",
    "not_confirmed": "服务器没有确认你的回答，请重试。",
    # A field's limits, by keyword. In English they come from the field itself.
    "minimum": "不小于 {}",
    "exclusiveMinimum": "大于 {}",
    "maximum": "不大于 {}",
    "exclusiveMaximum": "小于 {}",
    "multipleOf": "{} 的倍数",
    "minLength": "至少 {} 个字符",
    "maxLength": "最多 {} 个字符",
    "pattern": "符合格式 {}",
    "minItems": "至少选 {} 项",
    "maxItems": "最多选 {} 项",
    "const:True": "选择“是”",
    "const:False": "选择“否”",
    "format:email": "电子邮件地址",
    "format:uri": "完整网址，如 https://example.com",
    "format:date": "日期，如 2027-01-31",
    "format:date-time": "日期和时间，如 2027-01-31 15:30",
    "format:time": "时间，如 15:30",
    "format:uuid": "UUID",
}

Words = Mapping[str, str]
_LANGUAGES = {"en": ENGLISH, "zh": CHINESE}
_PREFERENCE = re.compile(r"\s*(en|zh)(?:-[\w-]+)?\s*(?:;\s*q=([01](?:\.[0-9]*)?))?\s*")


def words_for(accept_language: str) -> Words:
    """The language that the browser likes best, or else English."""
    found = filter(None, map(_PREFERENCE.fullmatch, accept_language.lower().split(",")))
    liked = [(match[1], weight) for match in found if (weight := float(match[2] or 1)) > 0]
    return _LANGUAGES[max(liked, key=lambda pair: pair[1])[0]] if liked else ENGLISH


def limit_in(words: Words, field: Field, keyword: str) -> str:
    limit = field.limits[keyword]
    phrase = words.get(f"{keyword}:{limit}") or words.get(keyword)
    return phrase.format(limit) if phrase else field.hint(keyword)
