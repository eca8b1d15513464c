-- From Nacos 2.5 on, gray versions share a table and have a history.
alter table config_info add encrypted_data_key varchar(1024) not null default '';
alter table his_config_info add encrypted_data_key varchar(1024), add publish_type varchar(50) default 'formal', add gray_name varchar(50), add ext_info longtext;
insert into his_config_info (nid, data_id, group_id, tenant_id, op_type, content, gmt_modified, publish_type, gray_name) values
  (5, 'app.yaml', 'DEFAULT_GROUP', 'shop', 'I', 'for beta', '2024-01-05 08:00:00', 'gray', 'beta');
create table config_info_gray (id bigint, data_id varchar(255), group_id varchar(128), tenant_id varchar(128), content longtext, gray_name varchar(128), gray_rule text);
insert into config_info_gray values
  (1, 'app.yaml', 'DEFAULT_GROUP', 'shop', 'for beta', 'beta', '{"type":"beta","version":"1.0.0","expr":"127.9.9.9,127.9.9.8","priority":2147483647}'),
  (2, 'app.yaml', 'DEFAULT_GROUP', 'shop', 'for blue', 'tag_blue', '{"type":"tag","version":"1.0.0","expr":"blue","priority":2147483646}');
