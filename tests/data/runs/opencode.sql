-- The columns of OpenCode's database that the reader uses.
CREATE TABLE session (id, parent_id, directory, title, time_created, time_updated);
CREATE TABLE message (id, session_id, time_created, time_updated, data);
CREATE TABLE part (id, message_id, session_id, time_updated, data);
INSERT INTO session VALUES ('ses_1', NULL, '/pottery', 'New session - 1', 1767607200000, 1767607200000);
INSERT INTO message VALUES ('m0', 'ses_1', 1767607200000, 1767607200000, '{"role": "user"}');
INSERT INTO part VALUES ('p00', 'm0', 'ses_1', 1767607200000, '{"type": "text", "text": "Fire the bowls."}');
INSERT INTO message VALUES ('m1', 'ses_1', 1767607201000, 1767607200000, '{"role": "assistant", "modelID": "test"}');
INSERT INTO part VALUES ('p10', 'm1', 'ses_1', 1767607200000, '{"type": "reasoning", "text": "The glaze comes first."}');
INSERT INTO part VALUES ('p11', 'm1', 'ses_1', 1767607200000, '{"type": "tool", "callID": "t1", "tool": "skill", "state": {"status": "completed", "input": {"name": "mix-glaze"}, "output": "Stir well."}}');
INSERT INTO part VALUES ('p12', 'm1', 'ses_1', 1767607200000, '{"type": "tool", "callID": "t2", "tool": "kiln_fire", "state": {"status": "error", "input": {"cone": "six"}, "error": "The kiln is cold."}}');
INSERT INTO part VALUES ('p13', 'm1', 'ses_1', 1767607200000, '{"type": "step-finish", "tokens": {"input": 100, "output": 18, "reasoning": 12}}');
INSERT INTO message VALUES ('m2', 'ses_1', 1767607202000, 1767607200000, '{"role": "assistant", "modelID": "test"}');
INSERT INTO part VALUES ('p20', 'm2', 'ses_1', 1767607200000, '{"type": "text", "text": "The kiln did not start."}');
INSERT INTO part VALUES ('p21', 'm2', 'ses_1', 1767607200000, '{"type": "step-finish", "tokens": {"input": 50, "output": 7, "cache": {"read": 100}}}');
