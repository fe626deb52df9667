PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE replies (key PRIMARY KEY, reply);
INSERT INTO "replies" VALUES('7357338beaaf66b9e0b99e6cf7bc06b09b9de505586db5acd83a76e8346ca4ee','{"text": "red", "presented_as": "images", "finish_reason": "stop", "confidence": 0.5, "metrics": {"num_generated_tokens": 2, "num_input_tokens": 80, "generate_duration_mean": 62.80373400022654, "generate_duration_std": 0.0}, "tokens": [{"red": 0.5}], "reasoned": false}');
COMMIT;
